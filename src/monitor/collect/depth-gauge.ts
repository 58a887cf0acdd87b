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

type Reading = Awaited<ReturnType<DepthSource['depth']>>;

/** What a source last answered, or why it did not. */
interface Latest<Answer> {
  readonly answer?: Answer;
  readonly error?: string;
}

export function depthReportOf({ answer, error }: Latest<Reading>): DepthReport {
  if (!answer) return { depth: null, depth_error: error ?? null };
  const { waiting, unacknowledged, retrying, scheduled, deadLetters, oldestAgeMs } = answer;
  return {
    depth: {
      waiting,
      unacknowledged,
      retrying,
      scheduled,
      dead_letters: deadLetters,
      oldest_age_ms: oldestAgeMs,
    },
    depth_error: null,
  };
}

/** Keeps the latest depth of a source, and asks for it no more often than the source can bear. */
export class DepthGauge<Answer extends Reading = Reading> {
  /** A figure that could not be renewed is dropped, so that an old one never passes for the present. */
  latest: Latest<Answer> = {};
  readonly #source: { depth(): Promise<Answer> };
  #reading: Promise<void> | undefined;
  #restUntil = 0;

  constructor(source: { depth(): Promise<Answer> }) {
    this.#source = source;
  }

  /** Resolves once `latest` is as fresh as it may be. It never rejects, and never waits long. */
  refresh(): Promise<void> {
    if (performance.now() < this.#restUntil) return Promise.resolve();
    return (this.#reading ??= new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.latest = { error: `There was no answer in ${PATIENCE_MS} ms` };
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
      this.latest = { answer: await this.#source.depth() };
      const tookMs = performance.now() - start;
      if (tookMs > QUICK_MS) this.#restUntil = start + Math.min(tookMs * REST_FACTOR, MAX_REST_MS);
    } catch (error) {
      this.latest = { error: messageOf(error) };
    }
  }
}
