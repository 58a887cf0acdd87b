import { interval, Subscription } from 'rxjs';
import type { AnyEvents } from '../bus/events.js';
import type { Bus } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import { aFunction, checkOptions, milliseconds, wholeNumber } from '../support/check.js';
import { type Home, type ServiceCall } from './home/home.js';
import { LocalHome } from './home/local-home.js';

export interface SimulatedHouseOptions {
  /** The extra readings that the power meter sends at once, every 5 s. The default is 0. */
  burstSize?: number | undefined;
  /** How long each service call takes. The default is 0. */
  callMs?: number | undefined;
  /** Gets each service call as it is made. */
  onCall?: ((call: ServiceCall) => void) | undefined;
}

export interface SimulatedHouse extends Home {
  /** Sets a state, and publishes the change. Attributes carry over unless given. */
  readonly setState: (entityId: string, state: string | number, attributes?: Record<string, unknown>) => void;
  /** Stops its events, as a shutdown of the bus also does. Service calls still answer. */
  readonly stop: () => void;
}

const STARTING_STATES = {
  'sensor.mains_power': { state: 420, attributes: { unit_of_measurement: 'W' } },
  'sensor.living_room_temperature': { state: '20.5', attributes: { unit_of_measurement: '°C' } },
  'binary_sensor.kitchen_smoke': 'off',
  'binary_sensor.hall_motion': 'off',
  'binary_sensor.front_door': 'off',
  'light.hall': 'off',
  'light.kitchen': 'off',
  'siren.hall': 'off',
};

const GREENWICH = { latitude: 51.48, longitude: 0 };

const TICK_MS = 250;
/** The script repeats after this many ticks. */
const CYCLE = 20;
const BURST_TICK = 10;

/** Each binary sensor is on from the first tick to the second. The smoke comes right behind the burst. */
const SCRIPT = {
  'binary_sensor.front_door': [2, 6],
  'binary_sensor.hall_motion': [4, 8],
  'binary_sensor.kitchen_smoke': [BURST_TICK, 14],
} as const;

/** A small house that runs by itself on the bus's clock, and publishes what Home Assistant would. */
export function simulateHouse<Events = AnyEvents>(
  typedBus: Bus<Events>,
  options: SimulatedHouseOptions = {},
): SimulatedHouse {
  checkOptions('simulateHouse', options, {
    burstSize: wholeNumber(0),
    callMs: milliseconds(0),
    onCall: aFunction,
  });
  const { burstSize = 0, callMs = 0, onCall } = options;
  const bus = typedBus as unknown as Bus;
  const house = new LocalHome(bus, {
    states: STARTING_STATES,
    obeyCalls: true,
    onCall(call) {
      onCall?.(call);
      return callMs > 0 && new Promise((done) => bus.scheduler.schedule(done, callMs));
    },
  });
  const setState: SimulatedHouse['setState'] = (entityId, state, attributes) =>
    house.setState({ entityId, state, attributes });
  let readings = 0;

  function play(tick: number): void {
    const step = tick % CYCLE;
    for (let left = step === BURST_TICK ? burstSize : 0; left >= 0; left--) {
      setState('sensor.mains_power', 400 + ((++readings * 37) % 200));
    }
    for (const [entityId, [on, off]] of Object.entries(SCRIPT)) {
      if (step === on || step === off) setState(entityId, step === on ? 'on' : 'off');
    }
    if (step === 0) setState('sensor.living_room_temperature', (21 + Math.sin(tick / 100)).toFixed(1));
  }

  const running = new Subscription(() => house.feed.close());
  running.add(interval(TICK_MS, bus.scheduler).subscribe(play));
  running.add(internalsOf(bus).closing$.subscribe(() => running.unsubscribe()));

  const features = { ...house.forApps(), getLocation: () => GREENWICH };
  return { ...features, setState, stop: () => running.unsubscribe() };
}
