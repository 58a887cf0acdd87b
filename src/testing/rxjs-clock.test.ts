import { asyncScheduler, bufferTime, debounceTime, firstValueFrom, Subject, take, timer } from 'rxjs';
import { expect, it } from 'vitest';
import { setRxjsClock } from './rxjs-clock.js';
import { VirtualClock } from './virtual-clock.js';

it("moves RxJS's own timers to the clock, and back", async () => {
  const clock = new VirtualClock();
  const set = setRxjsClock(clock);
  const seen: string[] = [];
  const note = (value: unknown) => seen.push(`${clock.now()} ${String(value)}`);
  const source = new Subject<string>();
  source.pipe(debounceTime(100)).subscribe(note);
  source.pipe(bufferTime(70), take(2)).subscribe(note);
  source.next('a');
  timer(80).subscribe(() => source.next('b'));
  while (clock.fireNext());
  set.unsubscribe();
  expect(seen).toEqual(['70 a', '140 b', '180 b']);
  expect(await firstValueFrom(timer(0))).toBe(0);
});

it('follows the latest clock that is still set', () => {
  const [first, second, third] = [1, 2, 3].map((time) => setRxjsClock(new VirtualClock(time)));
  second!.unsubscribe();
  expect(asyncScheduler.now()).toBe(3);
  third!.unsubscribe();
  expect(asyncScheduler.now()).toBe(1);
  first!.unsubscribe();
  expect(asyncScheduler.now()).toBeGreaterThan(Date.UTC(2025));
});
