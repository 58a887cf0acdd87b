/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { Icon } from '../parts/parts.js';
import { tabLink, tabs, type Tab } from './route.js';
import type { Theme } from './theme.js';

const states = {
  connecting: 'Connecting',
  live: 'Live',
  silent: 'No answer',
  full: 'Waiting',
  disconnected: 'Disconnected',
  locked: 'Signed out',
  paused: 'Paused',
};

interface Props {
  tab: Tab;
  hasBroker: boolean;
  state: keyof typeof states;
  theme: Theme;
  onPause: () => void;
  onTheme: () => void;
  onSignOut: (() => void) | undefined;
}

export function Header({ tab, hasBroker, state, theme, onPause, onTheme, onSignOut }: Props): VNode {
  const pauseLabel = state === 'paused' ? 'Resume updates' : 'Pause updates';
  const themeLabel = `Use the ${theme === 'dark' ? 'light' : 'dark'} theme`;
  const shown = (Object.keys(tabs) as Tab[]).filter((key) => key !== 'broker' || hasBroker);
  return (
    <header class="top">
      <div class="brand">
        <Icon name="gate" />
        Headgate
      </div>
      <nav aria-label="Views">
        {shown.map((key) => (
          <a key={key} href={tabLink(key)} aria-current={key === tab ? 'page' : undefined}>
            {tabs[key]}
          </a>
        ))}
      </nav>
      <div class="controls">
        <span class={`state ${state}`} role="status">
          {states[state]}
        </span>
        {state !== 'locked' && (
          <button class="square" aria-label={pauseLabel} title={pauseLabel} onClick={onPause}>
            <Icon name={state === 'paused' ? 'play' : 'pause'} />
          </button>
        )}
        <button class="square" aria-label={themeLabel} title={themeLabel} onClick={onTheme}>
          <Icon name={theme === 'dark' ? 'sun' : 'moon'} />
        </button>
        {onSignOut && (
          <button class="square" aria-label="Sign out" title="Sign out" onClick={onSignOut}>
            <Icon name="leave" />
          </button>
        )}
      </div>
    </header>
  );
}
