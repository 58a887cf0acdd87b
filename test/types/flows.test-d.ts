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
import { filter, map, of, switchMap } from 'rxjs';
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
levels
  .pipe(
    filter(Boolean),
    map(({ data }) => ({ topic: 'alarm', data: { level: data }, key: 'a' })),
  )
  .publish();
levels.pipe(map(({ data }) => (data ? { topic: 'tick' } : { topic: 'sensor.door', data: 'open' }))).publish();
levels.pipe(switchMap(({ data }) => of({ topic: 'alarm', data: { level: data } }))).publish();
// @ts-expect-error The data is that of another topic.
levels.pipe(map(({ data }) => ({ topic: 'alarm', data }))).publish();
// @ts-expect-error There is no such topic.
levels.pipe(map(({ data }) => ({ topic: 'alram', data: { level: data } }))).publish();
// @ts-expect-error The data may be missing.
levels.pipe(map(({ data }) => ({ topic: 'sensor.co2', data: data || undefined }))).publish();
// @ts-expect-error The data fits no topic.
levels.pipe(switchMap(({ data }) => of({ topic: 'alarm', data: [data] }))).publish();
levels.pipe(map(() => ({ topic: 'free', n: 1 }))).listen(({ n }) => expectTypeOf(n).toEqualTypeOf<number>());
void bus.connect([{ topic: 'tick' }]);

// @ts-expect-error No declared topic matches.
bus.on('sensro.*', () => {});
// @ts-expect-error
bus.from(['alarm', 'sensro.*']);
// @ts-expect-error
bus.observe('*.window');
// @ts-expect-error
bus.stream('x*');

for await (const { value, events } of levels.pipe(map(({ data }) => [data])).stream()) {
  expectTypeOf(value).toEqualTypeOf<number[]>();
  expectTypeOf(events[0]!.data).toEqualTypeOf<number>();
}

// The members of a context are not its own, so a copy has none.
bus.on('tick', (_, ctx) => {
  // oxlint-disable-next-line typescript/no-misused-spread
  const copy = { ...ctx, user: 'a' };
  // @ts-expect-error
  console.log(copy.publish);
  // @ts-expect-error
  console.log(copy.signal);
});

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
