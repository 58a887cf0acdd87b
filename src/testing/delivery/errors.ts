import { messageOf } from '../../support/message-of.js';

/** `checkDelivery` found a counterexample. The message has all of these members, and `cause` what was thrown. */
export class DeliveryCheckError extends Error {
  override readonly name = 'DeliveryCheckError';
  /** Pass it as `seed` to repeat the check. */
  readonly seed: number;
  readonly slots: number;
  /** The shrunk events. */
  readonly events: readonly { topic: string; data: unknown; key?: string | undefined }[];
  readonly timeline: readonly string[];

  constructor(
    message: string,
    { seed, slots, events, timeline }: Pick<DeliveryCheckError, 'seed' | 'slots' | 'events' | 'timeline'>,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.seed = seed;
    this.slots = slots;
    this.events = events;
    this.timeline = timeline;
  }
}

/** What a step rejects with, under `faults.failingSteps` and `faults.lostReplies`. */
export class StepFailedError extends Error {
  override readonly name = 'StepFailedError';
}

/** One run went wrong. It stays inside the check, which reports the smallest such run. */
export class Violation extends Error {}

/** A run that had to be cut off. */
export class Runaway extends Violation {}

/** The violation for an error in the user's code. */
export const blame = (what: string, cause: unknown): Violation =>
  cause instanceof Violation ? cause : new Violation(`${what}: ${messageOf(cause)}`, { cause });
