/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import type { ListenerKey } from '../../../adapters/sqlite/records.js';
import type { ListenerReport } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import type { Snapshot } from '../frame/live.js';
import { Card, labelOf } from '../parts/parts.js';
import { dropsForSlots, isHeldUp, isLateForSlots } from '../parts/verdicts.js';

const Remedy = ({ title, children }: { title: string; children: ComponentChildren }): VNode => (
  <li>
    <b>{title}.</b> {children}
  </li>
);

/** A `concurrency` that leaves slots for others, if the holder can take more than that now. */
function capFor(holder: ListenerKey, { listeners, bus }: Snapshot): number | undefined {
  const listener = listeners.get(keyOf(holder));
  const cap = Math.floor(bus.slots / 2);
  const runsAlone = listener && listener.mode !== 'parallel' && !listener.options.keyed;
  return cap > 0 && !runsAlone && cap < (listener?.options.concurrency ?? Infinity) ? cap : undefined;
}

function forSlots(
  report: ListenerReport,
  holder: ListenerKey | undefined,
  snapshot: Snapshot,
): (VNode | false)[] {
  const { bus, config_file: file } = snapshot;
  const isOwnDoing = holder !== undefined && keyOf(holder) === keyOf(report);
  const culprit = holder ? <bdi>{labelOf(holder)}</bdi> : 'the handlers that hold the slots';
  const cap = holder && !isOwnDoing ? capFor(holder, snapshot) : undefined;
  return [
    cap !== undefined && (
      <Remedy title="Limit the holder">
        Give {culprit} the option <code>concurrency: {cap}</code>. The rest of its events then wait in a line
        of their own, and hold no slot.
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

/** More slots would not help a delivery that waits for its own listener. */
function forOwnLimits(report: ListenerReport): (VNode | false)[] {
  const waits = (isHeldUp(report) && report.last_wait?.waiting_for) || {};
  const { max_queued: maxQueued, keyed } = report.options;
  const raise = (option: string): VNode => (
    <Remedy title="A higher limit">
      Its deliveries wait for its own <code>{option}</code>. Raise that, if what it protects can take more.
    </Remedy>
  );
  return [
    waits.concurrency !== undefined && raise('concurrency'),
    waits.key_concurrency !== undefined && raise('keyConcurrency'),
    waits.rate_limit !== undefined && raise('rateLimit'),
    waits.queued !== undefined && (
      <Remedy title="More lines">
        Under <code>mode: 'queued'</code> its deliveries take turns. Give it a {keyed && 'finer '}
        <code>key</code>, or shorten its work.
      </Remedy>
    ),
    waits.reader !== undefined && (
      <Remedy title="A faster loop">Its deliveries wait for the loop that reads its stream.</Remedy>
    ),
    report.queue_dropped_count > 0 && (
      <Remedy title="A longer line">
        Its line was full. Raise <code>maxQueued</code>
        {maxQueued !== null && ` from ${maxQueued}`}, or shorten its work.
      </Remedy>
    ),
  ];
}

export function Remedies({ report, snapshot }: { report: ListenerReport; snapshot: Snapshot }): VNode | null {
  const drops = dropsForSlots(report);
  const holder = (drops ? report : report.last_wait)?.slot_holders[0];
  const remedies = [
    ...(drops || isLateForSlots(report) ? forSlots(report, holder, snapshot) : []),
    ...forOwnLimits(report),
  ];
  return remedies.some(Boolean) ? (
    <Card title="Remedies">
      <ul class="remedies">{remedies}</ul>
    </Card>
  ) : null;
}
