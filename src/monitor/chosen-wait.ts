const WINDOWS = ['debounce', 'throttle', 'batch'];

/**
 * How much of a delivery's wait its listener asked for. An operator does not tell how long its window is,
 * so behind one, any wait may have been asked for.
 */
export const chosenWaitMs = (
  debounceMs: number | null | undefined,
  stages: readonly { name: string }[] = [],
): number => (stages.some(({ name }) => WINDOWS.includes(name)) ? Infinity : (debounceMs ?? 0));
