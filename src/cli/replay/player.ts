import type { Bus } from '../../bus/index.js';
import type { RecordedEvent } from './recording.js';

/** Feeds a recording to a bus of its own, on one kind of clock. */
export interface Player {
  readonly bus: Bus;
  /** Waits for work that may itself wait on the bus, such as the module's setup. */
  waitFor(work: Promise<unknown>): Promise<void>;
  /** Where in the recording the calling code stands, in milliseconds since 1970. */
  recordedTime(): number;
  /** Publishes the events until they end or `stop` aborts, then drains the bus and shuts it down. */
  play(events: AsyncIterable<RecordedEvent>, stop: AbortSignal): Promise<void>;
}
