import { setImmediate as nextTurn } from 'node:timers/promises';
import type { BusGauges, ListenerSummary } from '../api-types.js';
import { addBroker, addDepth, addLanes } from './broker-metrics.js';
import { labelsOf, LISTENER, Scrape, SLICE, type Series } from './scrape.js';
import { outcomeNames } from '../collect/listeners/stages.js';
import type { Watcher } from '../collect/watcher.js';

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
  if (watcher.options.apps) {
    scrape
      .gauge('failed_loads', 'Apps whose latest load or reload failed.')
      .set(watcher.failedLoads().length);
  }
  scrape.histogram('wait', 'From a publish to the start of a handler.', [[{}, watcher.waits]]);
  scrape.histogram('run', 'How long a delivery held a slot.', [[{}, watcher.runs]]);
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

  const times: Record<'wait' | 'run', Series[]> = { wait: [], run: [] };

  const all = watcher.listeners().map((summary) => ({ summary, tally: watcher.roster.find(summary.id) }));
  for (const [index, { summary, tally }] of all.entries()) {
    if (index % SLICE === SLICE - 1) await nextTurn();
    const { pattern, backpressure, mode } = summary;
    const labels = labelsOf(summary);
    info.set({ ...labels, pattern, backpressure, mode }, 1);
    pending.set(labels, summary.pending);
    waiting.set(labels, summary.waiting_for_ms / 1000);
    for (const [reason, count] of Object.entries(summary.waiting_for))
      waits.set({ ...labels, reason }, count as number);
    waited.inc(labels, (tally?.wait.totalMs ?? 0) / 1000);
    ran.inc(labels, (tally?.run.totalMs ?? 0) / 1000);
    if (tally?.run.count) {
      times.wait.push([labels, tally.wait]);
      times.run.push([labels, tally.run]);
    }
    for (const outcome of Object.values(outcomeNames)) {
      const count = summary[`${outcome}_count`];
      if (count > 0 || isExpected(outcome, summary)) deliveries.inc({ ...labels, outcome }, count);
    }
  }
  scrape.histogram('listener_wait_time', "From a publish to the start of a listener's handler.", times.wait);
  scrape.histogram('listener_run_time', "How long a listener's delivery held a slot.", times.run);
}

export async function scrapeResponse(watcher: Watcher): Promise<Response> {
  const scrape = new Scrape();
  await watcher.readDepths();
  const { broker, outbox } = watcher.transit();
  addBus(scrape, watcher);
  if (broker) addBroker(scrape, broker);
  if (broker?.listeners) addLanes(scrape, broker.listeners, watcher.now());
  if (outbox) addDepth(scrape, 'outbox', outbox);
  await addListeners(scrape, watcher);
  return scrape.response();
}
