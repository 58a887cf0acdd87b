import type { Observable } from 'rxjs';
import type { BusEvent } from '../bus/events.js';
import type { ListenerId, RedeliveryNote } from './wire/note.js';

/** All that the consuming side needs of a bus. */
export interface Port {
  /** The bus has an observer of the user's, or a listener that is not a spent `once`. */
  readonly takesNewEvents: boolean;
  /** That, or a `once` listener waits for a redelivery. */
  readonly isListening: boolean;
  /** The backlog is at `maxBacklog`. */
  readonly isFull: boolean;
  /** Emits when any of those may have changed. */
  readonly changed$: Observable<unknown>;
  /** Whether any listener takes this topic, or else that one. */
  hasListener(topic: string, only?: ListenerId): boolean;
  /** The streams for this topic whose loops were left. What they would have got is still owed to them. */
  departedStreams(topic: string): readonly ListenerId[];
  /** Delivers to the note's listener, or else to all. It is never refused. The watcher may be called at once. */
  dispatch(event: BusEvent, note: RedeliveryNote, watcher: DispatchWatcher): Dispatch;
}

/** The deliveries of one event. */
export interface Dispatch {
  /**
   * `active` while a delivery runs or waits to. Otherwise what holds them: `batch` while any batch does,
   * and then `window`.
   */
  readonly phase: 'active' | 'batch' | 'window' | 'ended';
  readonly hasBegun: boolean;
  /** Cancels the deliveries whose handlers have not begun, or only those in windows and batches. */
  withdraw(which: 'waiting' | 'held'): void;
  /** Makes the batches that hold its deliveries emit now. */
  endBatches(): void;
}

/** A delivery at the end of one of its windows. */
export interface WindowExit {
  readonly listener: ListenerId;
  /** Which of that delivery's windows it is, from 1. */
  readonly count: number;
  /** Neither does anything if the delivery was cancelled meanwhile. */
  resume(): void;
  fail(error: unknown): void;
}

/** Hears once how it ended for each listener that took the event. */
export interface DispatchWatcher {
  /** The event must not share a batch, so that no other's fault makes a dead letter of it. */
  readonly isLastAttempt: boolean;
  /** The listener handled the event, or lost it by its own choice. */
  done(): void;
  failed(listener: ListenerId, error: unknown): void;
  /** The delivery was cancelled, and not by the listener's choice. */
  cutOff(listener: ListenerId, hadBegun: boolean): void;
  phaseChanged(): void;
  /** Whether the delivery must wait. If so, `exit` is used later, and never within this call. */
  keeps(exit: WindowExit): boolean;
}
