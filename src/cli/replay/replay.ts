import { setImmediate as nextTurn } from 'node:timers/promises';
import { STATE_CHANGED } from '../../apps/home/state.js';
import type { BusOptions, BusStats } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { CommandError } from '../errors.js';
import { onInterrupts, type UnlessCancelled } from '../interrupts.js';
import { statsTable } from '../stats-table.js';
import { onStrayErrors } from '../stray-errors.js';
import { divertStandardOutput, writeOut } from '../terminal.js';
import type { AppFlags } from './app-subject.js';
import { Display } from './display.js';
import { loadSubject } from './load-subject.js';
import { openRecording } from './open-recording.js';
import type { Player } from './player.js';
import { RealTimePlayer } from './real-time-player.js';
import { RecordedClockPlayer } from './recorded-clock-player.js';
import type { RecordedEvent } from './recording.js';

export interface ReplayOptions extends AppFlags {
  app: string[];
  json?: boolean;
  /** `Infinity` is as fast as the bus takes the events. Without it, the bus runs on the recording's clock. */
  speed?: number;
  slots?: number;
}

const INTERRUPTED = 130;
const DRAIN_AFTER_INTERRUPT_MS = 30_000;

/** Runs `headgate replay`, and returns the exit code. */
export async function replay(file: string, options: ReplayOptions): Promise<number> {
  if (options.json) divertStandardOutput();
  const display = new Display();
  onStrayErrors((what, error) => display.strayError(what, error));
  const subject = await loadSubject(options.app, options);
  const stop = new AbortController();
  // A reader such as `head` has seen enough.
  process.stdout.on('error', () => stop.abort());
  process.stderr.on('error', () => stop.abort());
  display.showReading();
  const recording = await openRecording(file, stop.signal, {
    badLine: (message) => display.badLine(message),
    warn: (message) => display.say(`warning: ${message}`),
  });
  const player = createPlayer(options, display, recording.start);
  const { bus } = player;
  await player.waitFor(subject.start({ bus, recording, display, recordedTime: () => player.recordedTime() }));
  let hasStates = recording.startingStates.length > 0;

  async function* events(): AsyncGenerator<RecordedEvent> {
    try {
      for await (const event of recording.events) {
        display.countEvent(event);
        hasStates ||= event.topic.startsWith(STATE_CHANGED);
        yield event;
      }
    } finally {
      subject.endOfRecording?.();
    }
  }

  let cutShort = false;
  const report = (error: unknown): void => {
    if (!(error instanceof CommandError)) throw error;
    display.say(error.message);
    cutShort = true;
  };
  const unlessCancelled = drainOnInterrupt(player, stop, display);
  display.showProgress(bus.stats);
  await player.play(events(), stop.signal).catch(report);
  await unlessCancelled(subject.stop?.().catch(report));
  // Node tells of a rejection that nobody handled only at the end of a turn.
  await nextTurn();
  display.finish();

  const stats = bus.stats();
  if (display.events === 0) display.say('warning: the recording holds no events');
  else if (!hasStates && listensForStates(stats)) {
    display.say(
      'warning: the recording has no state changes of Home Assistant, so no state listener could fire',
    );
  }
  if (stats.listeners.length === 0 && Object.keys(stats.outcomes).length === 0) {
    display.say('warning: the module has no listener on the bus that it was given');
  }
  const summary = display.summary(recording.startingStates.length);
  writeOut(
    `${options.json ? JSON.stringify(stats, null, 2) : `${statsTable(stats, process.stdout.columns)}\n${summary}`}\n`,
  );
  if (stop.signal.aborted) return INTERRUPTED;
  const { failed, timedOut } = stats.outcomes;
  return cutShort || display.badLines || display.strayErrors || failed || timedOut ? 1 : 0;
}

const listensForStates = ({ listeners }: BusStats): boolean =>
  listeners.some(({ pattern }) => pattern.startsWith(STATE_CHANGED));

function createPlayer({ speed, slots }: ReplayOptions, display: Display, start = 0): Player {
  const options: BusOptions = {
    maxConcurrentDispatches: slots,
    onError: (error, { listener, app, event }) =>
      display.failure(app ? `${app}/${listener}` : listener, event.topic, error),
    onWarning: ({ message }) => display.say(`warning: ${message}`),
  };
  return speed === undefined
    ? new RecordedClockPlayer(options, start)
    : new RealTimePlayer(options, start, speed);
}

/** The first Ctrl-C stops the reading. The second, or a drain that takes too long, cancels the rest. */
function drainOnInterrupt({ bus }: Player, stop: AbortController, display: Display): UnlessCancelled {
  const cancel = (): void => {
    void bus.shutdown();
    internalsOf(bus).abortDrain();
  };
  return onInterrupts(() => {
    display.say('draining; press Ctrl-C again to cancel what is left');
    stop.abort();
    setTimeout(cancel, DRAIN_AFTER_INTERRUPT_MS);
  }, cancel);
}
