/**
 * Hands an error to the user's hook, or else to the console under `label`. If the hook throws or
 * rejects, both errors go to the console, and nothing else is harmed.
 */
export function reportTo<E, Detail>(
  hook: ((error: E, detail: Detail) => unknown) | undefined,
  error: E,
  detail: Detail,
  label: string,
): void {
  // The label holds users' names, so it must not be the format string.
  const print = (...more: unknown[]): void => console.error('%s', `headgate: ${label}:`, error, ...more);
  if (!hook) return print();
  new Promise((resolve) => resolve(hook(error, detail))).catch((hookError: unknown) =>
    print('\nIts hook failed too:', hookError),
  );
}
