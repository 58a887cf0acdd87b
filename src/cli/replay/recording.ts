import type { HomeLocation } from '../../apps/home/location.js';
import type { EntityState } from '../../apps/home/state.js';

export interface RecordedEvent {
  readonly topic: string;
  readonly data: unknown;
  /** Milliseconds since 1970. */
  readonly time: number | undefined;
}

/** A file that has been read as far as its first event. */
export interface Recording {
  /** Its first moment, if it says. */
  readonly start: number | undefined;
  /** What the home was like at that moment. */
  readonly startingStates: readonly EntityState[];
  /** Where the home is, if it says. */
  readonly location?: HomeLocation;
  readonly events: AsyncIterable<RecordedEvent> | Iterable<RecordedEvent>;
}

/** Each gets `FILE:LINE: cause`. */
export interface Complaints {
  /** The line was skipped. The others are still read. */
  badLine(message: string): void;
  /** The line was played, but perhaps not as it was meant. */
  warn(message: string): void;
}

/** A value from a file, cut to a length that suits a message. */
export const quoted = (value: unknown): string => JSON.stringify(value).slice(0, 60);
