import { App, type EntityState, type StateChangeEvent, type StateChangeOptions } from 'headgate/apps';
import { expectTypeOf } from 'vitest';

declare const { bus, api }: App<{}, { 'house.alarm': { source: string } }>;
declare const anyOptions: StateChangeOptions;
const name = 'name';

bus.onStateChange('a.b', ({ data }) => expectTypeOf(data.newState).toEqualTypeOf<EntityState>(), {
  name,
  while: (state) => expectTypeOf(state).toEqualTypeOf<string>(),
  where: ({ data }) => data.newState.state,
});
bus.onStateChange('a.b', ({ data }) => expectTypeOf(data.newState).toEqualTypeOf<EntityState | null>(), {
  name,
  changedTo: (state) => state === 'unavailable',
  everyTransition: true,
});
bus.onStateChange('a.b', ({ data }) => expectTypeOf(data.newState).toBeNullable(), anyOptions);
bus.onAttributeChange('a.b', 'c', (event: StateChangeEvent) => event, { name });

bus.on('*', ({ data }) => expectTypeOf(data).toEqualTypeOf<{ source: string }>(), { name });
bus.on('hass.event.zha_event', ({ data }) => expectTypeOf(data).toEqualTypeOf<Record<string, unknown>>(), {
  name,
});
bus.on('hass.disconnected', ({ data }) => expectTypeOf(data.reason).toEqualTypeOf<string>(), { name });
// @ts-expect-error There is no such topic.
bus.on('house.alarn', () => {}, { name });

expectTypeOf(
  (await api.callService('a', 'b', {}, { returnContext: true })).context.id,
).toEqualTypeOf<string>();
expectTypeOf(await api.store.get<number>('key')).toEqualTypeOf<number | undefined>();

bus.states('a.*').listen(({ data }) => expectTypeOf(data.newState).toEqualTypeOf<EntityState>(), { name });
bus.from('house.*').listen(({ data }) => expectTypeOf(data.source).toEqualTypeOf<string>(), { name });

await bus.publishAt(new Date(), 'house.alarm', { source: 'test' }, { name });
// @ts-expect-error The data must fit the topic.
await bus.publishAt(new Date(), 'house.alarm', 1, { name });
bus.runDaily('07:00', () => {}, { name, graceMs: 0 });
// @ts-expect-error Only a repeating job is made up.
bus.runIn(1, () => {}, { name, graceMs: 0 });
bus.onStateChange(['a.b', 'c.*'], () => {}, { name });
bus.on('hass.connected', ({ data }) => expectTypeOf(data.restarted).toEqualTypeOf<boolean>(), { name });
api
  .subscribe<{ result: number }>({ type: 'render_template' })
  .subscribe(({ result }) => expectTypeOf(result).toEqualTypeOf<number>());
