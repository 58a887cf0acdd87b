// Plays one timeline through a pipe, in plain RxJS or in a flow. `pipeFor` takes the arguments of `rowsFor`.
import fc from 'fast-check';
import * as rx from 'rxjs';
import { advanceClock } from '../../src/testing/advance.js';
import { VirtualClock } from '../../src/testing/virtual-clock.js';
import { rig } from '../support/core.js';

/** Each value names the events that lie behind it, so that nothing is taken on the bus's word. */
export const idsIn = (value): number[] =>
  typeof value !== 'object' || !value ? [] : 'id' in value ? [value.id] : Object.values(value).flatMap(idsIn);

export const timelines = fc.record({
  events: fc.array(
    fc.record({ gap: fc.integer({ min: 1, max: 12 }), ms: fc.integer({ min: 1, max: 20 }), key: fc.nat(2) }),
    { minLength: 1, maxLength: 14 },
  ),
  /** The source ends just after its last event, while operators still keep values. Otherwise it ends at 250 ms. */
  endsSoon: fc.boolean(),
});

/** Gives each event at its time, ends the source, and runs the clock to 2 s. */
function play(clock, { events, endsSoon }, send, end) {
  let time = 0;
  events.forEach(({ gap, ...rest }, id) => clock.schedule(() => send({ id, ...rest }), (time += gap) + 0.5));
  clock.schedule(end, endsSoon ? time + 0.75 : 250.25);
  while (clock.fireNext(2000));
}

export function plainly(pipeFor, timeline) {
  const clock = new VirtualClock();
  const [events, out] = [new rx.Subject(), [] as unknown[]];
  (events as any).pipe(...pipeFor(clock, (e) => e)).subscribe((value) => out.push([clock.now(), value]));
  play(
    clock,
    timeline,
    (e) => events.next(e),
    () => events.complete(),
  );
  return out;
}

/** A flow whose handler notes each value, and each event that was let go early. `f` throws for the event `bad`. */
function flowFor(pipeFor, bad = -1) {
  const { bus, clock, errors, warnings } = rig();
  const boom = new Error('boom');
  let threw = false;
  const f = (e) => {
    if (e.id !== bad) return e;
    threw = true;
    throw boom;
  };
  const out: unknown[] = [];
  const early: number[] = [];
  const outcomes = new Map<number, string>();
  const end = new rx.Subject<void>();
  bus.activity$.subscribe(
    ({ eventId, outcome }) => /^e\d+$/.test(eventId) && outcomes.set(+eventId.slice(1), outcome),
  );
  const handler = (value, ctx) => {
    out.push([clock.now(), value]);
    const behind = ctx.events.map(({ data }) => data.id);
    early.push(...idsIn(value).filter((id) => !behind.includes(id) || outcomes.has(id)));
    // It takes time, so that an event which is let go when its value comes out is seen to be early.
    return rx
      .timer(30, clock)
      .pipe(rx.tap(() => early.push(...idsIn(value).filter((id) => outcomes.has(id)))));
  };
  (bus.from('a') as any)
    .pipe(
      rx.map(({ data }) => data),
      rx.takeUntil(end),
      ...pipeFor(clock, f),
    )
    .listen(handler);
  const send = (e) => void bus.publish('a', e, { id: `e${e.id}` });
  const result = () => ({ out, early, outcomes, errors, warnings, threw, boom, bus });
  return { bus, clock, send, end: () => end.next(), result };
}

export function inFlow(pipeFor, timeline, bad = -1) {
  const { clock, send, end, result } = flowFor(pipeFor, bad);
  play(clock, timeline, send, end);
  return result();
}

/** Shuts the bus down just after the last event. `isOver` says whether that took less than 3 s. */
export async function throughShutdown(pipeFor, { events, endsSoon }) {
  const { bus, clock, send, end, result } = flowFor(pipeFor);
  for (const [id, { gap, ...rest }] of events.entries()) {
    await advanceClock(clock, gap);
    send({ id, ...rest });
  }
  if (endsSoon) end();
  await advanceClock(clock, events[0].ms % 7);
  let isOver = false;
  void bus.shutdown({ timeoutMs: null }).then(() => (isOver = true));
  for (let round = 0; round < 30 && !isOver; round++) await advanceClock(clock, 100);
  return { ...result(), isOver };
}
