import fc from 'fast-check';
import { createTestHome } from 'headgate/testing';
import { expect } from 'vitest';
import MotionLight from '../../examples/cookbook/motion-light.js';

const MOTION = 'binary_sensor.hall_motion';
const TIMEOUT_MS = 5 * 60_000;

/** A number is that much time. `cut` loses the connection during the next call, which is not carried out. */
const aStep = fc.oneof(
  fc.constantFrom(1000, 29_000, 31_000, TIMEOUT_MS - 10_000, TIMEOUT_MS, 3_600_000),
  fc.constantFrom('on', 'on', 'off', 'off', 'unavailable'),
  fc.constantFrom('save', 'stop', 'start', 'disconnect', 'reconnect', 'cut'),
);

async function play(steps: (string | number)[]) {
  const states = { [MOTION]: 'off', 'light.hall': 'off' };
  const home = createTestHome({ states, obeyCalls: true, bus: { onError() {} } });
  const now = () => home.bus.scheduler.now();
  let [running, connected, cutting] = [true, true, false];
  let sawMotionAt = -Infinity;
  let disturbedAt = now();

  for (const service of ['light.turn_on', 'light.turn_off']) {
    home.mockService(service, () => {
      if (!cutting) return;
      connected = cutting = false;
      void home.disconnect();
      throw new Error('Lost the connection');
    });
  }
  const actions: Record<string, () => unknown> = {
    save: () => running && home.load(MotionLight),
    stop: () => ((running = false), home.unload(MotionLight)),
    start: () => running || ((running = true), home.load(MotionLight)),
    disconnect: () => ((connected = false), home.disconnect()),
    reconnect: () => ((connected = true), home.reconnect()),
    cut: () => (cutting = true),
    mend: () => (cutting = false),
  };
  const lightIsOnForMotion = () => running && connected && home.getState(MOTION)?.state === 'on';

  await home.load(MotionLight);
  for (const step of [...steps, 'mend', 'reconnect', 'start', TIMEOUT_MS]) {
    if (typeof step === 'number') await home.advance(step);
    else await (actions[step] ?? (() => home.setState(MOTION, step)))();
    if (typeof step !== 'number') disturbedAt = now();
    if (lightIsOnForMotion()) sawMotionAt = now();

    const light = home.getState('light.hall')?.state;
    if (now() - sawMotionAt < TIMEOUT_MS) expect(light).toBe('on');
    else if (running && connected && now() - disturbedAt >= TIMEOUT_MS) expect(light).toBe('off');
  }
}

export const checkMotionLight = (parameters: { seed: number; numRuns: number }) =>
  fc.assert(fc.asyncProperty(fc.array(aStep, { maxLength: 30, size: 'max' }), play), parameters);
