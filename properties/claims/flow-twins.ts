import fc from 'fast-check';
import { createBus, type BusEvent } from 'headgate';
import { batch } from 'headgate/operators';
import { VirtualClock } from 'headgate/testing';
import * as rx from 'rxjs';
import { ensure, ensureSame, type Claim } from '../claim.js';
import { PLANNED } from '../system/script.js';

type Operator = rx.OperatorFunction<any, any>;

const stock: Record<string, Operator> = {
  map: rx.map((n: number) => n + 1),
  filter: rx.filter((n: number) => n % 3 !== 0),
  scan: rx.scan((sum: number, n: number) => (sum + n) % 7, 0),
  distinct: rx.distinctUntilChanged(),
  pairwise: rx.pipe(
    rx.pairwise<number>(),
    rx.map(([a, b]) => Math.abs(a - b)),
  ),
  skip: rx.skip(1),
  take: rx.take(4),
  startWith: rx.startWith(2),
  twice: rx.mergeMap((n: number) => [n, n + 2]),
  withLatestFrom: rx.pipe(
    rx.withLatestFrom<number, [number]>(rx.of(1)),
    rx.map(([n, latest]) => n + latest),
  ),
  groupBy: rx.pipe(
    rx.groupBy((n: number) => n % 2),
    rx.mergeMap((group) => group.pipe(rx.scan((count) => count + 1, 0))),
  ),
  throws: rx.map((n: number) => {
    if (n === 3) throw PLANNED;
    return n;
  }),
};

const through = (source: rx.Observable<number>, operators: Operator[]) =>
  operators.reduce((piped, operator) => operator(piped), source);

/** What plain RxJS emits, and during which input, if a value that makes an operator throw is left out there. */
function plain(inputs: number[], names: string[]) {
  const emitted: [value: number, during: number | null][] = [];
  const failed = new Set<number>();
  let during: number | null = null;
  const leaveOut = rx.filter((n: number) => n !== 3 || (during !== null && failed.add(during), false));
  const input = new rx.Subject<number>();
  through(
    input,
    names.map((name) => (name === 'throws' ? leaveOut : stock[name]!)),
  ).subscribe((value) => emitted.push([value, during]));
  for (const [at, value] of inputs.entries()) {
    during = at;
    input.next(value);
  }
  return { emitted, failed: [...failed] };
}

/**
 * A flow of synchronous operators hands its handler what plain RxJS emits, each value with the event that
 * caused it. A throw fails that event alone, and costs no operator its state.
 */
export const flowTwins: Claim = {
  name: 'flow-twins',
  runs: 3000,
  otherCases: 'pipes',
  property: fc.asyncProperty(
    fc.record({
      names: fc.array(fc.constantFrom(...Object.keys(stock)), { maxLength: 4 }),
      inputs: fc.array(fc.nat(5), { maxLength: 8 }),
      batched: fc.boolean(),
    }),
    async ({ names, inputs, batched }) => {
      const operators = names.map((name) => stock[name]!);
      const scheduler = new VirtualClock();
      const failed: number[] = [];
      const bus = createBus({
        scheduler,
        onError: (_, { event }) => event.source && failed.push(Number(event.id)),
        onWarning() {},
      });
      const calls: { values: number[]; ids: number[] }[] = [];
      const all = [rx.map(({ data }: BusEvent) => data), ...operators];
      if (batched) all.push(batch({ size: 3, maxWaitMs: 10 }));
      all
        .reduce((flow, operator) => flow.pipe(operator), bus.from('n') as any)
        .listen((value: number | number[], { events }: { events: BusEvent[] }) => {
          calls.push({ values: [value].flat(), ids: events.map(({ id }) => Number(id)) });
        });
      for (const [index, value] of inputs.entries())
        void bus.publish('n', value, { id: String(index), source: 'test' });
      while (scheduler.fireNext());

      const expected = plain(inputs, names);
      const size = batched ? 3 : 1;
      const expectedCalls = Array.from({ length: Math.ceil(expected.emitted.length / size) }, (_, index) => {
        const part = expected.emitted.slice(index * size, (index + 1) * size);
        return {
          values: part.map(([value]) => value),
          ids: [...new Set(part.flatMap(([, during]) => during ?? []))],
        };
      });
      ensureSame(calls, expectedCalls, "The handler's values and events");
      ensureSame(
        failed.sort((a, b) => a - b),
        expected.failed,
        'The events that failed',
      );
      ensure(bus.stats().backlog === 0, 'A delivery never settled');
      ensure(!bus.stats().outcomes.suppressed, 'An event that came to nothing was counted');
    },
  ),
};
