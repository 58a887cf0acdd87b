import type { SSEStreamingApi } from 'hono/streaming';
import { firstValueFrom, fromEvent, merge, Subject, takeUntil } from 'rxjs';
import type { BusGauges, FeedFrame, ListenerSummary, Sample } from '../api-types.js';
import type { Watcher } from '../collect/watcher.js';

const MAX_RUNNING = 200;
const MAX_JOBS = 1000;

/** Makes one client's frames. Each holds what has changed since the one before, however long ago that was. */
function framesFor(watcher: Watcher): (bus: BusGauges) => FeedFrame {
  let sent: Map<number, ListenerSummary> | undefined;
  let lastSample: Sample | undefined;
  return (bus) => {
    const before = sent;
    const all = watcher.roster.summaries();
    const now = (sent = new Map(all.map((summary) => [summary.id, summary])));
    const { samples } = watcher.history;
    const unsent = samples.slice(lastSample ? samples.lastIndexOf(lastSample) + 1 : 0);
    lastSample = samples.at(-1);
    return {
      first: !before,
      interval_ms: watcher.intervalMs,
      signed_in: watcher.options.token !== undefined,
      config_file: watcher.options.configFile ?? null,
      health: watcher.health(),
      bus,
      listeners: all.filter((summary) => before?.get(summary.id) !== summary),
      removed: [...(before?.keys() ?? [])].filter((id) => !now.has(id)),
      samples: unsent,
      running: watcher.running(MAX_RUNNING),
      jobs: watcher.jobs().slice(0, MAX_JOBS),
      failed_loads: watcher.failedLoads(),
      ...watcher.transit(),
    };
  };
}

/**
 * Sends frames until the client or the monitor goes, or one of `ends` aborts. A frame is made only once the one before has been
 * taken, so a slow client gets fewer frames, and nothing queues up for it.
 */
export async function feed(watcher: Watcher, stream: SSEStreamingApi, ends: AbortSignal[]): Promise<void> {
  // A server does not cancel the body of a client that left before it was answered.
  if (ends.some(({ aborted }) => aborted)) return;
  const ending = merge(...ends.map((signal) => fromEvent(signal, 'abort'))).subscribe(() => stream.abort());
  const frame = framesFor(watcher);
  const gone = new Subject<void>();
  const ticks = watcher.ticks.pipe(takeUntil(gone));
  stream.onAbort(() => gone.next());

  try {
    watcher.roster.refresh();
    let gauges: BusGauges | undefined = watcher.gauges();
    while (gauges) {
      await stream.writeSSE({ data: JSON.stringify(frame(gauges)) });
      gauges = stream.aborted ? undefined : await firstValueFrom(ticks, { defaultValue: undefined });
    }
  } finally {
    ending.unsubscribe();
  }
}
