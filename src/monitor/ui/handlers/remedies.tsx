/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import type { ListenerReport, SlotHolder, Waits } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import type { Snapshot } from '../frame/live.js';
import { Card, labelOf } from '../parts/parts.js';
import { dropsForSlots, isHeldUp, isLateForSlots } from '../parts/verdicts.js';
import { count } from '../parts/format.js';
import { pipeBands, stepBands, type Band } from './stages.js';

const Remedy = ({ title, children }: { title: string; children: ComponentChildren }): VNode => (
  <li>
    <b>{title}.</b> {children}
  </li>
);

/** Halves what the largest holder has. Any other that holds more than that would take the freed slots, and is named too. */
function capFor(
  report: ListenerReport,
  holders: SlotHolder[],
  { listeners, bus }: Snapshot,
): { cap: number; capped: SlotHolder[] } {
  const held = ({ share }: SlotHolder): number => Math.round(share * bus.slots);
  const cap = Math.floor(Math.max(0, ...holders.map(held)) / 2);
  const capped = holders.filter((holder) => {
    const listener = listeners.get(keyOf(holder));
    // It may have been reloaded with a limit since.
    const runsAlone = listener && listener.mode !== 'parallel' && !listener.options.keyed;
    const most = Math.min(held(holder), runsAlone ? 1 : (listener?.options.concurrency ?? Infinity));
    return cap > 0 && most > cap && keyOf(holder) !== keyOf(report);
  });
  return { cap, capped };
}

function forSlots(report: ListenerReport, holders: SlotHolder[], snapshot: Snapshot): (VNode | false)[] {
  const [holder] = holders;
  const { bus, config_file: file } = snapshot;
  const isOwnDoing = holder !== undefined && keyOf(holder) === keyOf(report);
  const culprit = holder ? <bdi>{labelOf(holder)}</bdi> : 'the handlers that hold the slots';
  const { cap, capped } = capFor(report, holders, snapshot);
  const names = capped.map((each, index) => (
    <>
      {index > 0 && (index < capped.length - 1 ? ', ' : ' and ')}
      <bdi>{labelOf(each)}</bdi>
    </>
  ));
  return [
    capped.length > 0 && (
      <Remedy title={capped.length > 1 ? 'Limit the holders' : 'Limit the holder'}>
        Give {names} the option <code>concurrency: {cap}</code>. Further events then wait in a line of their
        own, and hold no slot.
      </Remedy>
    ),
    !isOwnDoing && (
      <Remedy title="Reserve a slot">
        Give <bdi>{labelOf(report)}</bdi> the option{' '}
        <code>reservedSlots: {report.options.reserved_slots + 1}</code>. No other listener can take it.
      </Remedy>
    ),
    <Remedy title="More slots">
      {file === null ? (
        <>
          Pass <code>maxConcurrentDispatches: {2 * bus.slots}</code> to <code>createBus</code>.
        </>
      ) : (
        <>
          Set <code>max_concurrent_dispatches = {2 * bus.slots}</code> under <code>[lifecycle]</code> in{' '}
          <bdi>{file}</bdi>.
        </>
      )}
    </Remedy>,
    <Remedy title="A faster handler">
      Shorten the work of {culprit}. Waiting and sleeping hold a slot too.
    </Remedy>,
    <Remedy title="Fewer events">
      Thin out what reaches {culprit}, with <code>where</code>, <code>debounceMs</code> or{' '}
      <code>throttleMs</code>.
    </Remedy>,
  ];
}

/** More slots would not help a value that waits for its own listener. */
function forOwnLimits({ options }: ListenerReport, waits: Waits): (VNode | false)[] {
  const raise = (option: string): VNode => (
    <Remedy title="A higher limit">
      Its deliveries wait for its own <code>{option}</code>. Raise that, if what it protects can take more.
    </Remedy>
  );
  // A line stands still while its head waits at a later step, and a wider line would only move the wait there.
  const isHeldLater = Boolean(waits.rate_limit ?? waits.reader ?? waits.slot);
  const isLinesOwn = !isHeldLater && !waits.key_rate_limit && !waits.concurrency && !waits.retry;
  const isFullOfRetries = !!waits.retry && waits.retry >= (options.concurrency ?? Infinity);
  if (waits.pause) {
    return [
      <Remedy title="End the pause">
        Its deliveries wait for as long as its <code>pauseWhile</code> is true.
      </Remedy>,
    ];
  }
  return [
    !!waits.retry && !!(waits.queued ?? waits.key_concurrency ?? waits.concurrency) && (
      <Remedy title="Mend the error">
        A delivery that failed keeps its place until it is tried again, and later ones wait behind it. See
        Recent errors, or shorten the pause between attempts.
      </Remedy>
    ),
    isLinesOwn && !!waits.queued && (
      <Remedy title="More lines">
        Under <code>mode: 'queued'</code> its deliveries take turns. Give it a {options.keyed && 'finer '}
        <code>key</code>, or shorten its work.
      </Remedy>
    ),
    isLinesOwn && !!waits.key_concurrency && raise('keyConcurrency'),
    !!waits.key_rate_limit && raise('keyRateLimit'),
    !isHeldLater && !isFullOfRetries && !!waits.concurrency && raise('concurrency'),
    !!waits.rate_limit && raise('rateLimit'),
    !!waits.reader && (
      <Remedy title="A faster loop">Its deliveries wait for the loop that reads its stream.</Remedy>
    ),
  ];
}

const forOverflow = ({ title, counts }: Band, { options }: ListenerReport): VNode | false =>
  !!counts.lost.queue_dropped && (
    <Remedy title="A longer line">
      The line of its <code>{title}</code> option was full. Raise the listener's <code>maxQueued</code>
      {options.max_queued !== null && ` from ${count(options.max_queued)}`}, or shorten its work.
    </Remedy>
  );

/** What lets more through each operator that can hold values up. */
const widenings: Record<string, ComponentChildren> = {
  gate: 'Give its semaphore more slots',
  mode: (
    <>
      Give that operator a <code>key</code>, or a finer one
    </>
  ),
  listen: "Raise that operator's limits, or give its semaphore more slots",
  rxjs: (
    <>
      Let it work on several at once, as <code>mergeMap</code> does
    </>
  ),
};

/** An operator in a pipe has limits of its own, which neither the listener's options nor the bus's slots change. */
function forOperator({ place, counts: { name, lost } }: Band, wasHeldUp: boolean): (VNode | false)[] {
  const operator = (
    <>
      <code>{place}</code> in its pipe
    </>
  );
  return [
    !!lost.backpressure_dropped && (
      <Remedy title="A larger semaphore">
        {operator} dropped {count(lost.backpressure_dropped)} while its own semaphore had no free slot. Give
        that semaphore more slots, or give that operator <code>backpressure: 'block'</code>.
      </Remedy>
    ),
    !!lost.queue_dropped && (
      <Remedy title="A longer line">
        The line of {operator} was full. Raise <code>maxQueued</code> in that operator's options, or shorten
        its work.
      </Remedy>
    ),
    wasHeldUp && (
      <Remedy title="A wider operator">
        Its values wait at {operator}. {widenings[name]}, or shorten its work.
      </Remedy>
    ),
  ];
}

export function Remedies({ report, snapshot }: { report: ListenerReport; snapshot: Snapshot }): VNode | null {
  const drops = dropsForSlots(report);
  const wait = isHeldUp(report) ? report.last_wait : null;
  const holders = (drops ? report : wait)?.slot_holders ?? [];
  const remedies = [
    ...pipeBands(report).flatMap((band, index) => forOperator(band, !!wait?.held_up_in_stages[index])),
    ...(drops || isLateForSlots(report) ? forSlots(report, holders, snapshot) : []),
    ...forOwnLimits(report, wait?.waiting_for ?? {}),
    ...stepBands(report).map((band) => forOverflow(band, report)),
  ];
  return remedies.some(Boolean) ? (
    <Card title="Remedies">
      <ul class="remedies">{remedies}</ul>
    </Card>
  ) : null;
}
