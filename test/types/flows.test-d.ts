import {
  createBus,
  type Bus,
  type BusEvent,
  type Handler,
  type ListenerOptions,
  type Pattern,
  type EventFor,
} from 'headgate';
import { batch, debounce, validate, type StandardSchema } from 'headgate/operators';
import { filter, map, of } from 'rxjs';
import { expectTypeOf } from 'vitest';

interface Events {
  'sensor.co2': number;
  'sensor.door': 'open' | 'shut';
  alarm: { level: number };
  tick: void;
}
const bus = createBus<Events>();

bus
  .from('sensor.co2')
  .pipe(
    map(({ data }) => data > 1000),
    debounce(5),
  )
  .pipe(batch({ size: 2, maxWaitMs: 5 }))
  .listen(
    (values, ctx) => {
      expectTypeOf(values).toEqualTypeOf<boolean[]>();
      expectTypeOf(ctx.events[0]!.data).toEqualTypeOf<number>();
    },
    {
      key: (values) => values.length,
      onError: (_, { event }) => expectTypeOf(event.data).toEqualTypeOf<number>(),
    },
  );

bus
  .from(['sensor.co2', 'alarm'])
  .listen(({ topic }) => expectTypeOf(topic).toEqualTypeOf<'sensor.co2' | 'alarm'>());
bus.on(['sensor.*', 'tick'], ({ topic }) =>
  expectTypeOf(topic).toEqualTypeOf<'sensor.co2' | 'sensor.door' | 'tick'>(),
);

declare const schema: StandardSchema<{ id: string }>;
bus
  .from('alarm')
  .pipe(
    validate(schema),
    filter(({ topic }) => topic === 'alarm'),
  )
  .listen(({ data }) => expectTypeOf(data).toEqualTypeOf<{ id: string }>());

// An epic may publish only what the map allows.
const levels = bus.from('sensor.co2');
levels.pipe(map(({ data }) => ({ topic: 'alarm' as const, data: { level: data } }))).publish();
// @ts-expect-error
levels.pipe(map(({ data }) => ({ topic: 'alarm' as const, data }))).publish();

// A type guard in `where` narrows.
type Sensor = EventFor<Events, 'sensor.*'>;
type Co2 = BusEvent<number, 'sensor.co2'>;
const isCo2 = (event: Sensor): event is Co2 => event.topic === 'sensor.co2';
bus.on('sensor.*', ({ data }) => expectTypeOf(data).toEqualTypeOf<number>(), { where: isCo2 });
bus.from('sensor.*').listen(({ data }) => expectTypeOf(data).toEqualTypeOf<number>(), { where: isCo2 });
bus.on('sensor.*', ({ data }) => expectTypeOf(data).toEqualTypeOf<number>(), {
  where: (event: Sensor): event is Co2 => event.topic === 'sensor.co2',
});
bus.on('sensor.*', (event) => expectTypeOf(event).toEqualTypeOf<Sensor>(), {
  where: (event) => event.id !== '',
});

void bus.publish('tick');
void bus.publish('tick', undefined, { background: true });
// @ts-expect-error
void bus.publish('alarm');

void [of({ topic: 'tick' as const, data: undefined })].map(bus.connect);

// Wrappers and generic helpers go on compiling.
export const wrapped: Bus<Events> = {
  ...bus,
  on: (pattern, handler, options) => bus.on(pattern, handler, { ...options, app: 'wrapped' }),
  publish: (topic, data, options) => bus.publish(topic, data, options),
};
export const send = <Name extends keyof Events>(topic: Name, data: Events[Name]) => bus.publish(topic, data);
export const listen = <P extends Pattern<Events>>(
  pattern: P,
  handler: Handler<Events, P>,
  options: ListenerOptions<EventFor<Events, P>>,
) => bus.on(pattern, handler, options);
