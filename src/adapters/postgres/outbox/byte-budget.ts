const FIRST_BYTES = 64 * 1024;
const MOST_BYTES = 16 * 1024 * 1024;

/**
 * How many bytes one claim may fetch, beyond which it takes only one more row. A claim that outlasts
 * `claimIdleMs` ends its connection, so the budget starts small, and follows the speed of the link.
 */
export class ByteBudget {
  bytes = FIRST_BYTES;
  readonly #targetMs: number;

  constructor(claimIdleMs: number) {
    this.#targetMs = claimIdleMs / 10;
  }

  /** Takes note of how long a claim took. */
  spend(rows: readonly { body: string }[], ms: number): void {
    const bytes = rows.reduce((sum, { body }) => sum + Buffer.byteLength(body), 0);
    if (bytes >= this.bytes || ms > this.#targetMs) {
      const fitting = (bytes * this.#targetMs) / ms;
      this.bytes = Math.round(Math.max(FIRST_BYTES, Math.min(fitting, 4 * this.bytes, MOST_BYTES)));
    }
  }
}
