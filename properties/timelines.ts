import fc from 'fast-check';
import { VirtualClock } from 'headgate/testing';
import { Observable, type OperatorFunction, type SchedulerLike } from 'rxjs';

/** Values, then an ending. Each comes a gap after the one before; a gap of 0 at the start is synchronous. */
interface Timeline {
  gaps: number[];
  end: 'complete' | 'error' | 'never';
  endGap: number;
}

export interface Scenario {
  source: Timeline;
  /** The results of `project`, used in rotation. */
  inners: (Timeline | 'throws')[];
  unsubscribeAt: number | null;
  n: number;
  ms: number;
}

export interface Tools {
  project: (value: number, index?: number) => Observable<string>;
  scheduler: SchedulerLike;
  /** A number of slots, and a window. */
  n: number;
  ms: number;
}

export type Stage = (tools: Tools) => OperatorFunction<number, unknown>;

const gap = fc.constantFrom(0, 0, 1, 2, 3, 5);

const timeline = (maxLength: number): fc.Arbitrary<Timeline> =>
  fc.record({
    gaps: fc.array(gap, { maxLength }),
    end: fc.constantFrom('complete', 'complete', 'complete', 'complete', 'error', 'never'),
    endGap: gap,
  });

export const anyScenario: fc.Arbitrary<Scenario> = fc.record({
  source: timeline(8),
  inners: fc.array(
    fc.oneof(
      { weight: 15, arbitrary: timeline(2) },
      { weight: 1, arbitrary: fc.constant('throws' as const) },
    ),
    {
      minLength: 1,
      maxLength: 4,
    },
  ),
  unsubscribeAt: fc.option(fc.nat(20), { freq: 2 }),
  n: fc.integer({ min: 1, max: 3 }),
  ms: fc.nat(5),
});

/**
 * Plays a scenario through an operator. Returns its output, when each Observable was subscribed to and which
 * were yet to be torn down then, and when each was left.
 */
export function observe({ source, inners, unsubscribeAt, n, ms }: Scenario, stage: Stage) {
  const scheduler = new VirtualClock();
  const output: string[] = [];
  const subscriptions: string[] = [];
  const endings: string[] = [];
  const open = new Set<string>();

  const cold = <T>(name: string, { gaps, end, endGap }: Timeline, valueAt: (index: number) => T) =>
    new Observable<T>((subscriber) => {
      subscriptions.push(`${scheduler.now()} ${name}, beside [${[...open].join(', ')}]`);
      if (name !== 'source') open.add(name);
      subscriber.add(() => {
        open.delete(name);
        endings.push(`${scheduler.now()} ${name}`);
      });
      let delay = 0;
      const after = (wait: number, work: () => void) => {
        delay += wait;
        if (delay === 0) work();
        else subscriber.add(scheduler.schedule(work, delay));
      };
      for (const [index, wait] of gaps.entries()) after(wait, () => subscriber.next(valueAt(index)));
      if (end !== 'never') after(endGap, () => subscriber[end](`from ${name}`));
    });

  function project(value: number, index?: number) {
    const inner = inners[value % inners.length]!;
    if (inner === 'throws') throw `from project ${value}`;
    return cold(`inner ${value} (index ${index})`, inner, (part) => `${value}.${part}`);
  }

  const subscription = cold('source', source, (index) => index)
    .pipe(stage({ project, scheduler, n, ms }))
    .subscribe({
      next: (value) => output.push(`${scheduler.now()} ${String(value)}`),
      error: (error) => output.push(`${scheduler.now()} error ${error}`),
      complete: () => output.push(`${scheduler.now()} complete`),
    });
  if (unsubscribeAt !== null) scheduler.schedule(() => subscription.unsubscribe(), unsubscribeAt);
  while (scheduler.fireNext());
  // RxJS does not promise an order for teardowns at one instant.
  return { output, subscriptions, endings: endings.sort() };
}
