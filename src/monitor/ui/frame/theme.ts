import { useLayoutEffect, useState } from 'preact/hooks';

export type Theme = 'light' | 'dark';

const KEY = 'headgate-theme';
const system = matchMedia('(prefers-color-scheme: dark)');

/** A browser that blocks storage throws on any use of it. The choice then lasts until a reload. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** The system's theme, until the user picks the other. */
export function useTheme(): [Theme, () => void] {
  const [systemDark, setSystemDark] = useState(system.matches);
  const [chosen, setChosen] = useState(() => withStorage((storage) => storage.getItem(KEY)));
  const theme = (chosen ? chosen === 'dark' : systemDark) ? 'dark' : 'light';
  useLayoutEffect(() => system.addEventListener('change', ({ matches }) => setSystemDark(matches)), []);
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);

  function toggle(): void {
    const other = theme === 'dark' ? 'light' : 'dark';
    setChosen(other);
    withStorage((storage) => storage.setItem(KEY, other));
  }
  return [theme, toggle];
}
