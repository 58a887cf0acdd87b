/** The label holds users' names, so it must not be the format string. */
export const printError = (label: string, ...details: unknown[]): void =>
  console.error('%s', `headgate: ${label}:`, ...details);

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
  if (!hook) return printError(label, error);
  new Promise((resolve) => resolve(hook(error, detail))).catch((hookError: unknown) =>
    printError(label, error, '\nIts hook failed too:', hookError),
  );
}
