/** Work was refused whole, because too much is already waiting. */
export class BacklogFullError extends Error {
  override readonly name = 'BacklogFullError';
}

/** A handler ran past its timeout. This is also the reason on its aborted signal. */
export class HandlerTimeoutError extends Error {
  override readonly name = 'HandlerTimeoutError';
}

/** A failure that another attempt cannot mend. It is never retried, and never redelivered by a broker. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';
}
