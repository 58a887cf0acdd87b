/** How a test that chooses the order of I/O gets a say in the real I/O of an adapter. */
export interface IoTurns {
  /** Aborts when the process under test dies. */
  readonly signal: AbortSignal;
  /** Runs work that does real I/O, so that waiting for it is not taken for a hang. */
  enclose<T>(label: string, work: () => Promise<T>): Promise<T>;
  /**
   * Sends one request in its turn. The test may fail it, or lose its reply.
   * @param isBlocked Says whether the request waits for a lock, which only another request's turn can free.
   */
  request<T>(label: string, send: () => Promise<T>, isBlocked?: () => Promise<boolean>): Promise<T>;
}

/** The test kit replaces `find`. It gives the turns of the test that the calling code runs within. */
export const ioTurns: { find: () => IoTurns | undefined } = { find: () => undefined };
