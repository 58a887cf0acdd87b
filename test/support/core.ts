import { createBus, type BusOptions, type BusWarning } from 'headgate';
import { map, timer } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { expect } from 'vitest';
import { advanceClock, settle } from '../../src/testing/advance.js';
import { VirtualClock } from '../../src/testing/virtual-clock.js';

export { settle };

export const marbles: TestScheduler['run'] = (test) =>
  new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(test);

/** A promise, with the function that resolves it. */
export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

export const never = () => new Promise<void>(() => {});

/** A bus on a virtual clock, which collects its errors and warnings. */
export function rig(options: BusOptions = {}) {
  const clock = new VirtualClock();
  const errors: unknown[] = [];
  const warnings: BusWarning[] = [];
  const bus = createBus<Record<string, any>>({
    scheduler: clock,
    onError: (error) => errors.push(error),
    onWarning: (warning) => warnings.push(warning),
    ...options,
  });
  const log: unknown[] = [];
  return { bus, clock, errors, warnings, log, advance: (ms: number) => advanceClock(clock, ms) };
}

export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** A rig whose `listen` puts the data of the topic `a` through some operators, and logs what comes out. */
export function flowRig(options: BusOptions = {}) {
  const made = rig(options);
  const { bus, clock, log } = made;
  return {
    ...made,
    listen: (...operators: any[]) =>
      [map(({ data }) => data), ...operators]
        .reduce((flow, operator) => flow.pipe(operator), bus.from('a'))
        .listen((value) => void log.push(value)),
    send: (...values: unknown[]) => values.forEach((value) => void bus.publish('a', value)),
    after: (ms: number, value?: unknown) => timer(ms, clock).pipe(map(() => value)),
  };
}
