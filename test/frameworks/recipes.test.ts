// What Angular and Svelte rely on, against the frameworks' own primitives.
import { DestroyRef, Injector } from '@angular/core';
import { takeUntilDestroyed, toSignal } from '@angular/core/rxjs-interop';
import { createBus } from 'headgate';
import { map, Observable, Subscription } from 'rxjs';
import { derived } from 'svelte/store';
import { afterEach, expect, it, vi } from 'vitest';

afterEach(() => vi.useRealTimers());

it('hands out plain RxJS Observables and Subscriptions', async () => {
  const bus = createBus();
  expect(bus.on('a', () => {})).toBeInstanceOf(Subscription);
  expect(bus.observe('a')).toBeInstanceOf(Observable);
  const log: unknown[] = [];
  bus.observe('a').subscribe({ next: ({ data }) => log.push(data), complete: () => log.push('complete') });
  await bus.publish('a', 1);
  await bus.shutdown();
  expect(log).toEqual([1, 'complete']);
});

it("holds no timer when idle, so that Angular's application can become stable", async () => {
  vi.useFakeTimers();
  const bus = createBus({ maxConcurrentDispatches: 1 });
  bus.on('a', (_, ctx) => ctx.sleep(5), { mode: 'queued' });
  bus.on('a', (_, ctx) => ctx.sleep(5), { debounceMs: 5 });
  bus.on('a', (_, ctx) => ctx.sleep(5), { throttleMs: 60_000 });
  expect(vi.getTimerCount()).toBe(0);
  void bus.publish('a', 1);
  expect(vi.getTimerCount()).toBeGreaterThan(0);
  await vi.advanceTimersByTimeAsync(15);
  expect(bus.stats().outcomes).toEqual({ handled: 3 });
  expect(vi.getTimerCount()).toBe(0);
});

it("feeds an Angular signal, and ends with the injector's DestroyRef", async () => {
  const bus = createBus<{ price: number }>();
  const injector = Injector.create({ providers: [] });
  const destroyRef = injector.get(DestroyRef);
  const prices = bus.observe('price').pipe(
    map(({ data }) => data),
    takeUntilDestroyed(destroyRef),
  );
  const price = toSignal(prices, { injector, initialValue: 0 });
  const listener = bus.on('price', () => {});
  destroyRef.onDestroy(() => listener.unsubscribe());
  await bus.publish('price', 1);
  injector.destroy();
  await bus.publish('price', 2);
  expect([price(), bus.listeners()]).toEqual([1, []]);
});

it("meets Svelte's store contract", async () => {
  const bus = createBus<{ price: number }>();
  const seen: unknown[] = [];
  const stop = derived(bus.observe('price') as any, (event: any) => event?.data).subscribe((price) =>
    seen.push(price),
  );
  await bus.publish('price', 1);
  stop();
  await bus.publish('price', 2);
  expect(seen).toEqual([undefined, 1]);
});
