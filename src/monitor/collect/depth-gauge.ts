import type { Depth } from '../../broker/adapter.js';
import { messageOf } from '../../support/message-of.js';
import type { DepthReport } from '../broker-types.js';

/** A transport or an outbox. */
export interface DepthSource {
  depth(): Promise<Depth & { readonly scheduled?: number }>;
}

/** A reading may count a million rows, so the rest after it is this many times as long as it took. */
const REST_FACTOR = 20;
const MAX_REST_MS = 30_000;
/** Readings that take less need no rest. */
const QUICK_MS = 50;
const PATIENCE_MS = 3000;

export const noDepth: DepthReport = { depth: null, depth_error: null };

/** Keeps the latest depth of a source, and asks for it no more often than the source can bear. */
export class DepthGauge {
  /** A figure that could not be renewed is dropped, so that an old one never passes for the present. */
  report = noDepth;
  readonly #source: DepthSource;
  #reading: Promise<void> | undefined;
  #restUntil = 0;

  constructor(source: DepthSource) {
    this.#source = source;
  }

  /** Resolves once `report` is as fresh as it may be. It never rejects, and never waits long. */
  refresh(): Promise<void> {
    if (performance.now() < this.#restUntil) return Promise.resolve();
    return (this.#reading ??= new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.report = { depth: null, depth_error: `There was no answer in ${PATIENCE_MS} ms` };
        resolve();
      }, PATIENCE_MS).unref();
      // No other reading starts until this one has ended, however late that is.
      void this.#read().then(() => {
        clearTimeout(timer);
        this.#reading = undefined;
        resolve();
      });
    }));
  }

  async #read(): Promise<void> {
    const start = performance.now();
    try {
      const { waiting, unacknowledged, retrying, scheduled, deadLetters, oldestAgeMs } =
        await this.#source.depth();
      const depth = {
        waiting,
        unacknowledged,
        retrying,
        scheduled,
        dead_letters: deadLetters,
        oldest_age_ms: oldestAgeMs,
      };
      this.report = { depth, depth_error: null };
      const tookMs = performance.now() - start;
      if (tookMs > QUICK_MS) this.#restUntil = start + Math.min(tookMs * REST_FACTOR, MAX_REST_MS);
    } catch (error) {
      this.report = { depth: null, depth_error: messageOf(error) };
    }
  }
}
