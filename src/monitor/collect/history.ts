import type { BusGauges, Sample } from '../api-types.js';
import type { BrokerReport, BrokerSample, MessageCounts, Transit } from '../broker-types.js';

const KEPT = 300;

function sampleBroker(now: BrokerReport, before: BrokerReport, seconds: number): BrokerSample {
  const rate = (field: keyof MessageCounts): number =>
    (now.messages[field] - before.messages[field]) / seconds;
  return {
    ...now.depth,
    connected: now.status === 'connected',
    pausing: now.messages.pausing,
    sent_per_second: rate('sent'),
    received_per_second: rate('received'),
    redelivered_per_second: rate('redelivered'),
    unmatched_per_second: rate('unmatched'),
  };
}

/** The latest intervals, so that a page opened after an incident still shows it. */
export class History {
  readonly samples: Sample[] = [];
  #previous: BusGauges & Transit;

  constructor(start: BusGauges & Transit) {
    this.#previous = start;
  }

  add(now: BusGauges & Transit, maxWaitMs: number): void {
    const before = this.#previous;
    const seconds = (now.time - before.time) / 1000;
    // A virtual clock can stand still, and a real one can be set back.
    if (seconds === 0) return;
    this.#previous = now;
    if (seconds < 0) return void this.samples.splice(0);

    const rate = (field: keyof BusGauges): number => (now[field] - before[field]) / seconds;
    const dropped = rate('backpressure_dropped_count');
    const wasSaturated =
      now.saturations > before.saturations || (dropped > 0 && before.slots_in_use >= before.slots);
    this.samples.push({
      time: now.time,
      slots: now.slots,
      slots_in_use: wasSaturated ? now.slots : now.slots_in_use,
      waiting: now.waiting,
      background_tasks: now.background_tasks,
      max_wait_ms: maxWaitMs,
      handled_per_second: rate('handled_count'),
      failed_per_second: rate('failed_count') + rate('timed_out_count'),
      dropped_per_second: dropped,
      queue_dropped_per_second: rate('queue_dropped_count'),
      inline_fallbacks_per_second: rate('inline_fallbacks'),
      ...(now.broker && before.broker && { broker: sampleBroker(now.broker, before.broker, seconds) }),
      ...(now.outbox?.depth && { outbox: now.outbox.depth }),
    });
    if (this.samples.length > KEPT) this.samples.shift();
  }
}
