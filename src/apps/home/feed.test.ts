import { expect, it } from 'vitest';
import { createBus, type BusOptions } from '../../bus/index.js';
import { advanceClock } from '../../testing/advance.js';
import { VirtualClock } from '../../testing/virtual-clock.js';
import { LocalHome } from './local-home.js';

function setUp(options: BusOptions) {
  const clock = new VirtualClock();
  const warnings: string[] = [];
  const bus = createBus({ scheduler: clock, onWarning: ({ code }) => warnings.push(code), ...options });
  const seen: string[] = [];
  bus.on('hass.*', ({ data }: any, ctx) => {
    seen.push(`${data.oldState.state}>${data.newState.state}`);
    return ctx.sleep(10);
  });
  return {
    clock,
    bus,
    seen,
    warnings,
    home: new LocalHome(bus, { states: { 'a.meter': 0, 'a.smoke': 'off' } }),
  };
}

it('lets entities take turns, and keeps an unbroken chain for each', async () => {
  const { home, clock, seen } = setUp({ maxBacklog: 1 });
  for (let reading = 1; reading <= 100; reading++) home.setState({ entityId: 'a.meter', state: reading });
  home.setState({ entityId: 'a.smoke', state: 'on' });
  await advanceClock(clock, 1000);
  expect(seen.slice(0, 4)).toEqual(['0>1', '1>69', 'off>on', '69>70']);
  expect(home.feed.stats()).toEqual({ published: 34, refused: 100, merged: 67, pending: 0, lost: 0 });
});

it('gives up attribute updates before a change of state', async () => {
  const { home, clock, seen } = setUp({ maxBacklog: 1 });
  home.setState({ entityId: 'a.meter', state: 1 });
  home.setState({ entityId: 'a.smoke', state: 'on' });
  home.setState({ entityId: 'a.smoke', state: 'off' });
  for (let signal = 0; signal < 100; signal++)
    home.setState({ entityId: 'a.smoke', state: 'off', attributes: { signal } });
  await advanceClock(clock, 1000);
  expect(seen.slice(1, 3)).toEqual(['off>on', 'on>off']);
});

it('counts as lost a refused event that is no state change, and what still waits at shutdown', () => {
  const { home, bus, warnings } = setUp({ maxBacklog: 1 });
  home.setState({ entityId: 'a.meter', state: 1 });
  home.feed.publish({ topic: 'hass.event.x', data: {} });
  home.setState({ entityId: 'a.smoke', state: 'on' });
  void bus.shutdown();
  expect(home.feed.stats()).toMatchObject({ refused: 2, lost: 2, pending: 0 });
  expect(warnings).toEqual(['home-event-refused', 'home-events-lost']);
});

it('sends a state change again, after a pause, when a transport fails to', async () => {
  let sends = 0;
  const send = () => (++sends === 1 ? Promise.reject(new Error('down')) : Promise.resolve());
  const link = { send, start: async () => {}, stop() {}, close: async () => {} };
  const { home, clock } = setUp({ maxBackgroundTasks: 0, transport: { attach: () => link } });
  home.setState({ entityId: 'a.smoke', state: 'on' });
  await advanceClock(clock, 999);
  expect(sends).toBe(1);
  await advanceClock(clock, 1);
  expect(home.feed.stats()).toMatchObject({ published: 1, refused: 1, pending: 0, lost: 0 });
});
