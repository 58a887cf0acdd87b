export type StoreErrorCode =
  'no_driver' | 'newer' | 'foreign' | 'locked' | 'full' | 'corrupt' | 'unwritable' | 'closed';

/** The store's file cannot be used. */
export class StoreError extends Error {
  override readonly name = 'StoreError';

  /** @param code Says which fault this is. Unlike the message, it does not change. */
  constructor(
    readonly code: StoreErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** By SQLite's primary result code. */
const faults: Record<number, [StoreErrorCode, string]> = {
  5: ['locked', 'is locked by another connection'],
  6: ['locked', 'is locked by another connection'],
  11: ['corrupt', 'is corrupt; move it away to start a new one'],
  13: ['full', 'cannot grow, because its disk is full'],
  26: ['corrupt', 'is corrupt, or is not a database; move it away to start a new one'],
};

export function asStoreError(path: string, cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause;
  const { rawCode = 0, message } = cause as { rawCode?: number; message: string };
  const [code, problem] = faults[rawCode & 0xff] ?? ['unwritable', `cannot be written: ${message}`];
  return new StoreError(code, `The store ${path} ${problem}`, { cause });
}
