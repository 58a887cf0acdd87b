import { asyncScheduler, Subscription, type SchedulerLike } from 'rxjs';

const { now } = asyncScheduler;
const schedule = asyncScheduler.schedule.bind(asyncScheduler);

/** The clocks that have been set and not released, oldest first. */
const clocks: { readonly clock: SchedulerLike }[] = [];

function followLatest(): void {
  const clock = clocks.at(-1)?.clock;
  asyncScheduler.now = clock ? (): number => clock.now() : now;
  asyncScheduler.schedule = clock ? clock.schedule.bind(clock) : schedule;
}

/**
 * Makes RxJS's own timers (`timer`, `debounceTime`, `bufferTime` and the rest) follow `clock` until the
 * result is unsubscribed. They all default to one scheduler, so this holds for the whole process, and the
 * latest call wins. A timer stays on the clock on which it began.
 */
export function setRxjsClock(clock: SchedulerLike): Subscription {
  const entry = { clock };
  clocks.push(entry);
  followLatest();
  return new Subscription(() => {
    clocks.splice(clocks.indexOf(entry), 1);
    followLatest();
  });
}
