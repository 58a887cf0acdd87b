import { PermanentError } from '../engine/errors.js';
import { backoff } from './connection/backoff.js';
import type { Settings } from './options.js';
import { reachOf, type ListenerId, type RedeliveryNote } from './wire/note.js';

/** What is left to do for a message, and how long it waits. */
export interface Redelivery {
  readonly note: RedeliveryNote;
  readonly delayMs: number;
}

/** Whatever the options say, a message that nobody takes must not circle faster than this. */
const LOOK_AGAIN_MS = { first: 100, longest: 1000 };
const GOLDEN_RATIO = 0.618034;

/** Decides what follows a delivery that was not done. `note` is the one that the delivery came with. */
export class RetryRules {
  readonly #settings: Settings;
  #spread = 0;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Only this uses up an attempt. There is no redelivery if it is time for a dead letter. */
  afterFailure(note: RedeliveryNote, listener: ListenerId, error: unknown): Redelivery | undefined {
    const { maxDeliveries, redeliveryDelayMs, maxRedeliveryDelayMs } = this.#settings;
    const failures = (note.failures ?? 0) + 1;
    if (failures >= maxDeliveries || error instanceof PermanentError) return undefined;
    // These steps spread messages that failed together as evenly as chance would, and a test can repeat them.
    this.#spread = (this.#spread + GOLDEN_RATIO) % 1;
    const delayMs = backoff(failures, redeliveryDelayMs, maxRedeliveryDelayMs) * (1 - this.#spread / 4);
    return { note: { listener, failures }, delayMs: Math.ceil(delayMs) };
  }

  /** Whether this is a redelivery whose failure would make a dead letter. */
  isLastAttempt({ failures = 0 }: RedeliveryNote): boolean {
    return failures > 0 && failures + 1 >= this.#settings.maxDeliveries;
  }

  /** The pause gives a reload the time to bring the listener back. It has no jitter, so a line keeps its order. */
  afterCutOff(note: RedeliveryNote, listener: ListenerId, hadBegun: boolean): Redelivery {
    const reached = hadBegun ? 'handler' : (reachOf(note) ?? 'listener');
    return { note: { listener, failures: note.failures, reached }, delayMs: this.#lookAgain(1) };
  }

  /** Without `listener`, the message is for whichever matches it later. */
  afterNoListener(note: RedeliveryNote, listener: ListenerId | undefined): Redelivery {
    const setAside = (note.setAside ?? 0) + 1;
    const reached = listener && (reachOf(note) ?? 'nothing');
    return {
      note: { listener, failures: note.failures, reached, setAside },
      delayMs: this.#lookAgain(setAside),
    };
  }

  /** The broker refused the dead letter, so the message waits as long as any does, and then fails again. */
  afterRefusedLetter(note: RedeliveryNote): Redelivery {
    return { note, delayMs: this.#lookAgain(Infinity) };
  }

  #lookAgain(times: number): number {
    const { redeliveryDelayMs, maxRedeliveryDelayMs } = this.#settings;
    const { first, longest } = LOOK_AGAIN_MS;
    return backoff(times, Math.max(redeliveryDelayMs, first), Math.max(maxRedeliveryDelayMs, longest));
  }
}
