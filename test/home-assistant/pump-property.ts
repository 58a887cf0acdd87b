import fc from 'fast-check';
import { createTestHome } from 'headgate/testing';
import { expect } from 'vitest';
import Pump from '../../examples/cookbook/pump.js';

const PUMP = 'switch.pump';
const MINUTE = 60_000;
const RUN_MS = 10 * MINUTE;
/** The longest pause between two tries of a stored timer. */
const RETRY_MS = MINUTE;

/**
 * A number is that much time. `cut` loses the connection during the next call, which is not carried out.
 * After `drop out` the pump keeps running, and ignores calls.
 */
const aStep = fc.oneof(
  fc.constantFrom(1000, 29_000, 31_000, MINUTE, 4 * MINUTE, RUN_MS - 1000, RUN_MS, 24 * 60 * MINUTE - RUN_MS),
  fc.constantFrom('save', 'bad save', 'stop', 'start', 'disconnect', 'reconnect', 'server restart', 'cut'),
  fc.constantFrom('drop out', 'return', 'reconnect', 'start'),
);

/** The stop is lost, and the connection returns only after the next day's start. */
const OUTAGE_OF_A_DAY = [4 * MINUTE, 'cut', 24 * 60 * MINUTE, 'reconnect', MINUTE, 1000];

const Broken = class extends Pump {
  static override readonly name = 'Pump';
  override onInitialize() {
    super.onInitialize();
    throw new Error('A typo');
  }
};

/** Says whether the pump ran. */
async function play(steps: (string | number)[]) {
  const start = new Date('2025-01-01T05:59:30Z');
  const home = createTestHome({ start, states: { [PUMP]: 'off' }, obeyCalls: true, bus: { onError() {} } });
  const now = () => home.bus.scheduler.now();
  let [running, connected, reachable, cutting, pumping] = [true, true, true, false, false];
  let startedAt = -Infinity;
  let healthySince = now();

  for (const on of [true, false]) {
    home.mockService(on ? 'switch.turn_on' : 'switch.turn_off', () => {
      if (cutting) {
        connected = cutting = false;
        void home.disconnect();
        throw new Error('Lost the connection');
      }
      if (reachable && on) startedAt = now();
      if (reachable) pumping = on;
    });
  }
  const actions: Record<string, () => unknown> = {
    save: () => running && home.load(Pump, {}),
    'bad save': () => running && expect(home.load(Broken, {})).rejects.toThrow('A typo'),
    stop: () => ((running = false), home.unload(Pump)),
    start: () => running || ((running = true), home.load(Pump, {})),
    disconnect: () => ((connected = false), home.disconnect()),
    reconnect: () => ((connected = true), home.reconnect()),
    'server restart': () =>
      home.disconnect().then(() => ((connected = true), home.reconnect({ restarted: true }))),
    'drop out': () => ((reachable = false), home.setState(PUMP, 'unavailable')),
    return: () => ((reachable = true), home.setState(PUMP, pumping ? 'on' : 'off')),
    cut: () => (cutting = true),
    mend: () => (cutting = false),
  };
  const isHealthy = () => running && connected && reachable;

  await home.load(Pump, {});
  for (const step of [...steps, 'mend', 'reconnect', 'return', 'start', RUN_MS, RUN_MS]) {
    const wasHealthy = isHealthy();
    await (typeof step === 'number' ? home.advance(step) : actions[step]!());
    if (!wasHealthy || !isHealthy()) healthySince = now();
    // It stops on time if all was well then, and otherwise within one pause of when all is well again.
    if (pumping) expect(now()).toBeLessThan(Math.max(startedAt + RUN_MS, healthySince + RETRY_MS + 1));
  }
  return startedAt > 0;
}

export async function checkPump({ seed, numRuns }: { seed: number; numRuns: number }) {
  let ran = 0;
  const property = fc.asyncProperty(fc.array(aStep, { maxLength: 25, size: 'max' }), async (steps) => {
    if (await play(steps)) ran++;
  });
  await fc.assert(property, { seed, numRuns, examples: [[OUTAGE_OF_A_DAY]] });
  expect(ran).toBeGreaterThan(numRuns / 2);
}
