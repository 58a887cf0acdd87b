import { createBus, type Bus, type BusOptions } from 'headgate';
import { createAppHost, simulateHouse, type ScheduledJob, type StateChange } from 'headgate/apps';
import Energy from './apps/energy.js';
import Lights from './apps/lights.js';
import Safety from './apps/safety.js';

export interface House {
  readonly bus: Bus;
  /** For each alarm, the milliseconds from the smoke to the call of the phone. */
  readonly alarmDelays: readonly number[];
  readonly jobs: () => ScheduledJob[];
  /** Replaces an app with a fresh copy of itself, as `headgate run --watch` does after an edit. */
  readonly reload: (app: 'safety' | 'energy' | 'lights') => Promise<void>;
  /** Drains the bus, and stops the apps. */
  readonly stop: () => Promise<void>;
}

export interface HouseOptions extends BusOptions {
  /** For the smoke alarm's listener. */
  reservedSlots?: number;
}

/** Three apps on four slots, in a house whose power meter sends a burst every 5 s, until it is stopped. */
export async function startHouse({ reservedSlots, ...options }: HouseOptions = {}): Promise<House> {
  const bus = createBus({ maxConcurrentDispatches: 4, ...options });
  const alarmDelays: number[] = [];
  const smokeTimes: number[] = [];
  bus.observe('hass.state_changed.binary_sensor.kitchen_smoke').subscribe(({ data, time }) => {
    if ((data as StateChange).newState?.state === 'on') smokeTimes.push(time);
  });
  const home = simulateHouse(bus, {
    burstSize: 200,
    callMs: 40,
    onCall: ({ domain, time }) => domain === 'notify' && alarmDelays.push(time - smokeTimes.shift()!),
  });
  const host = createAppHost(bus, { home });
  const apps = {
    safety: () => host.load('safety', Safety, { phone: 'mobile_app_phone', reservedSlots }),
    energy: () => host.load('energy', Energy),
    lights: () => host.load('lights', Lights, { offAfterMs: 1500 }),
  };
  await Promise.all(Object.values(apps).map((load) => load()));

  return {
    bus,
    alarmDelays,
    jobs: host.jobs,
    reload: (app) => apps[app](),
    async stop() {
      await bus.shutdown();
      await host.stop();
    },
  };
}
