import { setImmediate as nextTurn } from 'node:timers/promises';
import { Histogram } from 'prom-client';
import type { BusGauges, ListenerSummary } from '../api-types.js';
import { addBroker, addDepth } from './broker-metrics.js';
import { Scrape } from './scrape.js';
import { outcomeNames } from '../collect/listeners/summaries.js';
import type { Watcher } from '../collect/watcher.js';

const BUCKETS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60];
const LISTENER = ['app', 'listener', 'occurrence'];
/** Listeners between turns of the event loop, so that a large scrape does not hold up delivery. */
const SLICE = 500;

const busGauges: [name: string, field: keyof BusGauges, help: string][] = [
  ['slots', 'slots', 'The limit on running handlers.'],
  ['slots_in_use', 'slots_in_use', 'Slots that handlers hold.'],
  ['in_flight', 'in_flight', 'Running handlers, those on a borrowed slot included.'],
  ['waiting', 'waiting', 'Deliveries that wait for a slot.'],
  ['backlog', 'backlog', 'Unsettled deliveries and unconfirmed sends.'],
  ['background_tasks', 'background_tasks', 'Unfinished background publishes.'],
  ['listeners', 'listener_count', 'Registered listeners.'],
];

function addBus(scrape: Scrape, watcher: Watcher): void {
  const bus = watcher.gauges();
  for (const [name, field, help] of busGauges) scrape.gauge(name, help).set(bus[field]);
  scrape.counter('inline_fallbacks', 'Background publishes that ran inline.').inc(bus.inline_fallbacks);
  scrape.counter('saturations', 'Times that the last free slot was taken.').inc(bus.saturations);
  scrape.counter('refused', 'Publishes refused because the backlog was full.').inc(bus.refused);
  const deliveries = scrape.counter('deliveries', 'Settled deliveries, of removed listeners too.', [
    'outcome',
  ]);
  for (const outcome of Object.values(outcomeNames)) deliveries.inc({ outcome }, bus[`${outcome}_count`]);
  const failing = watcher.health().store === 'failing';
  scrape.gauge('store_failing', '1 while the store cannot be written.').set(Number(failing));
}

/** A counter that appears with its first count hides that count from `rate()`, so these start at zero. */
const isExpected = (outcome: string, { backpressure, options }: ListenerSummary): boolean =>
  outcome === 'handled' ||
  outcome === 'failed' ||
  (outcome === 'queue_dropped' && options.max_queued !== null) ||
  (outcome === 'backpressure_dropped' && backpressure === 'drop_newest');

async function addListeners(scrape: Scrape, watcher: Watcher): Promise<void> {
  const info = scrape.gauge('listener_info', 'How a listener was registered.', [
    ...LISTENER,
    'pattern',
    'backpressure',
    'mode',
  ]);
  const pending = scrape.gauge('listener_pending', "A listener's unsettled deliveries.", LISTENER);
  const waiting = scrape.gauge(
    'listener_waiting_for_seconds',
    'How long they have waited with none starting.',
    LISTENER,
  );
  const waits = scrape.gauge('listener_waiting', "A listener's values that wait, by what for.", [
    ...LISTENER,
    'reason',
  ]);
  const deliveries = scrape.counter('listener_deliveries', "A listener's settled deliveries.", [
    ...LISTENER,
    'outcome',
  ]);
  const waited = scrape.counter('listener_wait_seconds', "Time that a listener's runs waited.", LISTENER);
  const ran = scrape.counter('listener_run_seconds', "Time that a listener's runs held a slot.", LISTENER);

  const all = watcher.listeners().map((summary) => ({ summary, tally: watcher.roster.find(summary.id) }));
  for (const [index, { summary, tally }] of all.entries()) {
    if (index % SLICE === SLICE - 1) await nextTurn();
    const { app, name, occurrence, pattern, backpressure, mode } = summary;
    const labels = { app: app ?? '', listener: name, occurrence };
    info.set({ ...labels, pattern, backpressure, mode }, 1);
    pending.set(labels, summary.pending);
    waiting.set(labels, summary.waiting_for_ms / 1000);
    for (const [reason, count] of Object.entries(summary.waiting_for))
      waits.set({ ...labels, reason }, count as number);
    waited.inc(labels, (tally?.wait.totalMs ?? 0) / 1000);
    ran.inc(labels, (tally?.run.totalMs ?? 0) / 1000);
    for (const outcome of Object.values(outcomeNames)) {
      const count = summary[`${outcome}_count`];
      if (count > 0 || isExpected(outcome, summary)) deliveries.inc({ ...labels, outcome }, count);
    }
  }
}

/** Starts to time the bus's runs, and returns the function that answers a scrape. */
export function createMetrics(watcher: Watcher): () => Promise<Response> {
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name: `headgate_${name}_seconds`, help, buckets: BUCKETS, registers: [] });
  const wait = histogram('wait', 'From a publish to the start of a handler.');
  const run = histogram('run', 'How long a delivery held a slot.');
  watcher.onRun = (waitMs, runMs): void => {
    wait.observe(waitMs / 1000);
    run.observe(runMs / 1000);
  };

  return async () => {
    const scrape = new Scrape();
    const { registry } = scrape;
    await watcher.readDepths();
    const { broker, outbox } = watcher.transit();
    addBus(scrape, watcher);
    if (broker) addBroker(scrape, broker);
    if (outbox) addDepth(scrape, 'outbox', outbox);
    registry.registerMetric(wait);
    registry.registerMetric(run);
    await addListeners(scrape, watcher);
    return new Response(await scrape.text(), { headers: { 'Content-Type': registry.contentType } });
  };
}
