// @vitest-environment happy-dom
import { act, cleanup, render, renderHook } from '@testing-library/react';
import { StrictMode } from 'react';
import { renderToString } from 'react-dom/server';
import { scan } from 'rxjs';
import { afterEach, expect, it, vi } from 'vitest';
import { never, rig } from '../../../test/support/core.js';
import { debounce } from '../../operators/index.js';
import { useBusStats, useLatest, useListener } from './index.js';

Object.assign(globalThis, { IS_REACT_ACT_ENVIRONMENT: true });
afterEach(cleanup);

it('leaves one listener under StrictMode, and none after the unmount', async () => {
  const { bus, log } = rig();
  const { unmount } = renderHook(() => useListener(bus, 'a', ({ data }) => log.push(data)), {
    wrapper: StrictMode,
  });
  expect(bus.listeners()).toMatchObject([{ id: 2, name: 'a' }]);
  await bus.publish('a', 1);
  unmount();
  await bus.publish('a', 2);
  expect(log).toEqual([1]);
  expect(bus.listeners()).toEqual([]);
});

it('picks up new closures without resubscribing or losing a debounce', async () => {
  const { bus, log, advance } = rig();
  const { rerender } = renderHook(
    (min: number) =>
      useListener(bus, 'a', ({ data }) => log.push([min, data]), {
        debounceMs: 10,
        where: ({ data }) => data >= min,
        retry: { attempts: 2 },
      }),
    { initialProps: 1 },
  );
  await bus.publish('a', 1);
  rerender(5);
  await bus.publish('a', 2);
  await advance(10);
  expect(log).toEqual([[5, 1]]);
  expect(bus.listeners()).toMatchObject([{ id: 1, received: 1 }]);
});

it('replaces the listener when an option changes', () => {
  const { bus } = rig();
  const { rerender } = renderHook((debounceMs: number) => useListener(bus, 'a', never, { debounceMs }), {
    initialProps: 1,
  });
  rerender(2);
  expect(bus.listeners()).toMatchObject([{ id: 2, options: { debounceMs: 2 } }]);
});

it('refuses a generator, whose body would never run', () => {
  const { bus } = rig();
  function View() {
    useListener(bus, 'a', async function* () {});
    return null;
  }
  expect(() => renderToString(<View />)).toThrow('useListener: handler must be a function, and no generator');
});

it("aborts the running handler's signal on unmount, and no other listener's", async () => {
  const { bus, errors } = rig();
  const signals: AbortSignal[] = [];
  const handler = (_: unknown, { signal, sleep }: any) => (signals.push(signal), sleep(10));
  const { unmount } = renderHook(() => useListener(bus, 'a', handler));
  bus.on('a', handler);
  void bus.publish('a', 1);
  await act(async () => unmount());
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  expect(bus.stats()).toMatchObject({ inFlight: 1, outcomes: { cancelled: 1 } });
  expect(errors).toEqual([]);
});

it('gives the latest data even while the bus is saturated, and forgets it with the pattern', () => {
  const { bus } = rig({ maxConcurrentDispatches: 1 });
  bus.on('a', never);
  const { result, rerender } = renderHook((pattern: string) => useLatest(bus, pattern, 'none'), {
    initialProps: 'a',
    wrapper: StrictMode,
  });
  expect(result.current).toBe('none');
  act(() => [1, null].forEach((data) => void bus.publish('a', data)));
  expect(result.current).toBe(null);
  rerender('b');
  expect(result.current).toBe('none');
});

it('renders stats only when they change, and holds no timer after the unmount', async () => {
  const { bus, clock, advance } = rig({ handlerTimeoutMs: null });
  const { result, unmount } = renderHook(() => useBusStats(bus, { intervalMs: 100 }));
  const first = result.current;
  await act(() => advance(300));
  expect(result.current).toBe(first);
  bus.on('a', never);
  void bus.publish('a', 1);
  await act(() => advance(100));
  expect(result.current.inFlight).toBe(1);
  unmount();
  expect(clock.timerCount).toBe(0);
});

it('renders on a server without touching the bus, and hydrates against a busier one', () => {
  function View({ bus }: Pick<ReturnType<typeof rig>, 'bus'>) {
    useListener(bus, 'a', never);
    const { inFlight, slots } = useBusStats(bus);
    return <p>{`${useLatest(bus, 'a', 'none')} ${inFlight}/${slots}`}</p>;
  }
  const server = rig();
  const container = document.createElement('div');
  container.innerHTML = renderToString(<View bus={server.bus} />);
  expect(container.textContent).toBe('none 0/50');
  expect([server.bus.listeners(), server.clock.timerCount]).toEqual([[], 0]);

  const { bus } = rig();
  bus.on('b', never);
  void bus.publish('b', 1);
  const onRecoverableError = vi.fn();
  render(<View bus={bus} />, { container, hydrate: true, onRecoverableError });
  expect(onRecoverableError).not.toHaveBeenCalled();
  expect(container.textContent).toBe('none 1/50');
});

it("listens to a flow, keeps its operators' state across renders, and drops what it holds at the unmount", async () => {
  const { bus, log, advance, warnings } = rig();
  const totals = bus.from('a').pipe(
    scan((sum, { data }) => sum + data, 0),
    debounce(10),
  );
  const { rerender, unmount } = renderHook(
    (tag: string) => useListener(bus, totals, (sum) => log.push([tag, sum])),
    {
      initialProps: 'old',
      wrapper: StrictMode,
    },
  );
  await bus.publish('a', 1);
  rerender('new');
  await bus.publish('a', 2);
  await advance(10);
  await bus.publish('a', 3);
  unmount();
  await advance(10);
  expect(log).toEqual([['new', 3]]);
  expect(bus.stats().outcomes).toEqual({ debounced: 1, handled: 1, cancelled: 1 });
  expect([bus.listeners(), warnings]).toEqual([[], []]);
});

it('replaces the listener with its flow, and warns once of a flow that is made in every render', () => {
  const { bus, warnings } = rig();
  const { rerender } = renderHook((topic: string) => useListener(bus, bus.from(topic), never), {
    initialProps: 'a',
  });
  rerender('b');
  expect([bus.listeners(), warnings]).toMatchObject([[{ pattern: 'b' }], []]);
  for (let i = 0; i < 3; i++) rerender('b');
  expect(warnings).toMatchObject([{ code: 'unstable_flow' }]);
});

it('keeps the listener of an array of patterns that is written in the render', () => {
  const { bus } = rig();
  renderHook(() => useListener(bus, ['a', 'b'], never)).rerender();
  expect(bus.listeners()).toMatchObject([{ id: 1, pattern: 'a, b' }]);
});

it("retries by the latest render's policy", async () => {
  const { bus, log, advance } = rig();
  const fail = () => Promise.reject(new Error(`Attempt ${log.push(0)}`));
  const { rerender } = renderHook(
    (ms: number) => useListener(bus, 'a', fail, { retry: { attempts: 2, delayMs: () => ms } }),
    { initialProps: 1000 },
  );
  rerender(5);
  void bus.publish('a', 1);
  await advance(5);
  expect(bus.listeners()).toMatchObject([{ id: 1, outcomes: { failed: 1 } }]);
});
