import { context, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { MemoryBroker, memoryTransport } from 'headgate/memory';
import { batch } from 'headgate/operators';
import { createTransport } from 'headgate/transport';
import { defer, Subject, throwError } from 'rxjs';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { latch, never, rig, settle } from '../../../test/support/core.js';
import { exchangeOf } from '../memory/broker.js';
import { connect } from '../memory/connection.js';
import { extract, inject } from './carrier.js';
import { tracing } from './index.js';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
const tracer = trace.getTracer('test');
beforeEach(() => exporter.reset());

const spans = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name);
const idOf = (name: string) => spans(name)[0]!.spanContext().spanId;
const parentOf = (name: string) => spans(name)[0]!.parentSpanContext?.spanId;

test('a publish and its handlers make spans by the messaging conventions', async () => {
  const { bus } = rig({ interceptor: tracing() });
  let id;
  bus.on('order.*', (event) => void (id = event.id), { name: 'bill', app: 'shop' });
  await tracer.startActiveSpan('request', (span) => bus.publish('order.placed', 1).then(() => span.end()));

  const shared = {
    'messaging.system': 'headgate',
    'messaging.destination.name': 'order.placed',
    'messaging.message.id': id,
  };
  const [published] = spans('publish order.placed');
  const [processed] = spans('process order.placed');
  expect([published!.kind, processed!.kind]).toEqual([SpanKind.PRODUCER, SpanKind.CONSUMER]);
  expect(published!.attributes).toEqual({
    ...shared,
    'messaging.operation.name': 'publish',
    'messaging.operation.type': 'send',
    'headgate.delivery': 'inline',
    'headgate.outcome.handled': 1,
  });
  expect(processed!.attributes).toEqual({
    ...shared,
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'headgate.listener': 'bill',
    'headgate.app': 'shop',
  });
  expect(parentOf('publish order.placed')).toBe(idOf('request'));
  expect(parentOf('process order.placed')).toBe(idOf('publish order.placed'));
  expect(processed!.links.map((link) => link.context.spanId)).toEqual([idOf('publish order.placed')]);
});

test.each([true, false])(
  'a handler that waited keeps its own parent (ambientContext: %s)',
  async (ambientContext) => {
    const { bus, advance } = rig({ interceptor: tracing(), maxConcurrentDispatches: 1, ambientContext });
    bus.on('slow', (_, ctx) => ctx.sleep(10));
    bus.on('late', (_, ctx) => ctx.sleep(1).then(() => ctx.publish('next', 0)));
    void bus.publish('slow', 0);
    void bus.publish('late', 0, { background: true });
    await advance(20);
    expect(parentOf('process late')).toBe(idOf('publish late'));
    expect(parentOf('publish next')).toBe(idOf('process late'));
  },
);

test("over a broker, spans name the broker's destination", async () => {
  const exchange = exchangeOf(new MemoryBroker());
  const transport = createTransport(
    {
      name: 'Kafka',
      destination: { system: 'kafka', name: 'shop' },
      connect: async (context) => connect(exchange, context),
    },
    { group: 'billing' },
  );
  const { bus } = rig({ scheduler: undefined, interceptor: tracing(), transport });
  const handled = latch();
  bus.on('order.*', handled.open);
  await bus.start();
  await bus.publish('order.7.placed', 1);
  await handled.opened;
  await bus.shutdown();

  const shared = {
    'messaging.system': 'kafka',
    'messaging.destination.name': 'shop',
    'cloudevents.event_type': 'order.7.placed',
  };
  expect(spans('publish shop')).toMatchObject([{ attributes: shared }]);
  expect(spans('process shop')).toMatchObject([
    { attributes: { ...shared, 'messaging.consumer.group.name': 'billing' } },
  ]);
});

test("a batch's span links to the publish of each of its events", async () => {
  const { bus } = rig({ interceptor: tracing() });
  bus
    .from('*')
    .pipe(batch({ size: 2, maxWaitMs: 10 }))
    .listen(() => {});
  await bus.publish('a', 1);
  await bus.publish('b', 2);
  const [{ links, attributes }] = spans('process a') as [any];
  expect(links.map((link: any) => link.context.spanId)).toEqual([idOf('publish a'), idOf('publish b')]);
  expect(attributes['messaging.batch.message_count']).toBe(2);
});

test('an event that brings a trace continues it, unless a span is active', async () => {
  const { bus } = rig({ interceptor: tracing() });
  const stored = () => ({ extensions: { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` } });
  await bus.publish('relayed', 1, stored());
  await tracer.startActiveSpan('request', (span) => bus.publish('own', 1, stored()).then(() => span.end()));
  expect([parentOf('publish relayed'), parentOf('publish own')]).toEqual(['b'.repeat(16), idOf('request')]);
});

test('the trace and its baggage cross a transport, and an untraced event starts its own', async () => {
  const broker = new MemoryBroker();
  const join = (group: string, traced: boolean) => {
    const interceptor = traced ? tracing({ system: 'memory' }) : undefined;
    const { bus } = rig({ scheduler: undefined, interceptor, transport: memoryTransport({ broker, group }) });
    onTestFinished(() => bus.shutdown().then(() => {}));
    return bus;
  };
  const consumer = join('billing', true);
  const done = latch();
  const tenants: unknown[] = [];
  consumer.on('*', () => {
    if (tenants.push(propagation.getActiveBaggage()?.getEntry('tenant')?.value) === 2) done.open();
  });
  await tracer.startActiveSpan('startup', () => consumer.start());

  const baggage = propagation.createBaggage({ tenant: { value: 'north' } });
  await context.with(propagation.setBaggage(context.active(), baggage), () =>
    join('shop', true).publish('traced', 1),
  );
  await join('old', false).publish('plain', 1);
  await done.opened;
  await settle();

  expect(spans('process traced')[0]!.parentSpanContext).toMatchObject({
    traceId: spans('publish traced')[0]!.spanContext().traceId,
    spanId: idOf('publish traced'),
    isRemote: true,
  });
  expect(parentOf('process plain')).toBeUndefined();
  expect(tenants).toEqual(['north', undefined]);
});

test.each([
  ['throws', () => JSON.parse('{'), 'SyntaxError'],
  ['rejects', () => Promise.reject(new RangeError('no')), 'RangeError'],
  ['errors', () => throwError(() => new TypeError('no')), 'TypeError'],
  ['rejects with a string', () => Promise.reject('no'), '_OTHER'],
])('a handler that %s fails its span, and still fails', async (_, handler, type) => {
  const { bus, errors } = rig({ interceptor: tracing() });
  bus.on('a', handler);
  expect((await bus.publish('a', 0)).outcomes).toEqual({ failed: 1 });
  expect(errors).toHaveLength(1);
  expect(spans('process a')).toMatchObject([
    { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': type } },
  ]);
  expect(spans('publish a')[0]!.status.code).toBe(SpanStatusCode.UNSET);
});

test('a hung handler ends its span at its timeout, and each attempt has a span', async () => {
  const { bus, advance } = rig({ interceptor: tracing() });
  bus.on('hung', never, { timeoutMs: 50 });
  bus.on('flaky', () => Promise.reject(new Error('no')), { retry: { attempts: 3 } });
  void bus.publish('hung', 0);
  void bus.publish('flaky', 0);
  await advance(50);
  expect(spans('process hung')).toMatchObject([{ attributes: { 'error.type': 'HandlerTimeoutError' } }]);
  expect(spans('process flaky')).toHaveLength(3);
});

test('an Observable runs in its span, and a restart is no error', async () => {
  const { bus } = rig({ interceptor: tracing() });
  const work = new Subject();
  const active: unknown[] = [];
  const watched = defer(() => (active.push(trace.getActiveSpan()?.spanContext().spanId), work));
  bus.on('a', () => watched, { mode: 'restart' });
  void bus.publish('a', 1);
  void bus.publish('a', 2);
  expect(spans('process a')).toHaveLength(1);
  work.complete();
  const ended = spans('process a');
  expect(ended.map((span) => span.spanContext().spanId)).toEqual(active);
  expect(ended.map((span) => [span.attributes['headgate.cancelled'], span.status.code])).toEqual([
    [true, SpanStatusCode.UNSET],
    [undefined, SpanStatusCode.UNSET],
  ]);
});

test('a lazy thenable does its work once', async () => {
  const { bus } = rig({ interceptor: tracing() });
  let queries = 0;
  bus.on('a', () => ({ then: (resolve: (value: number) => void) => resolve(++queries) }));
  await bus.publish('a', 0);
  expect(queries).toBe(1);
});

test('a drop and a refusal show on the publish', async () => {
  const { bus } = rig({ interceptor: tracing(), maxConcurrentDispatches: 1, maxBacklog: 2 });
  bus.on('hold', never);
  bus.on('a', () => {}, { backpressure: 'drop_newest' });
  void bus.publish('hold', 0);
  await bus.publish('a', 0);
  void bus.publish('hold', 0);
  await expect(bus.publish('b', 0)).rejects.toThrow('backlog');
  expect(spans('process a')).toEqual([]);
  expect(spans('publish a')[0]!.attributes['headgate.outcome.backpressure_dropped']).toBe(1);
  expect(spans('publish b')[0]!.attributes['error.type']).toBe('BacklogFullError');
});

test('a template names the span, and a wrong option is named', async () => {
  const template = (topic: string) => topic.replace(/\d+/, '{id}');
  await rig({ interceptor: tracing({ template, tracerProvider: provider }) }).bus.publish('order.7', 0);
  expect(spans('publish order.{id}')[0]!.attributes).toMatchObject({
    'messaging.destination.name': 'order.7',
    'messaging.destination.template': 'order.{id}',
  });
  expect(() => tracing({ sytem: 'x' } as never)).toThrow("tracing: unknown option 'sytem'");
});

test("a propagator's fields become legal extension names, and come back", () => {
  const key = Symbol('id');
  propagation.disable();
  onTestFinished(() => (propagation.disable(), provider.register()));
  propagation.setGlobalPropagator({
    fields: () => ['X-B3-TraceId'],
    inject: (_, carrier, setter) => setter.set(carrier, 'X-B3-TraceId', '7'),
    extract: (base, carrier, getter) => base.setValue(key, getter.get(carrier, 'x-b3-traceid')),
  });
  const event = { topic: 'a', data: 0, id: '1', time: 0 };
  inject(context.active(), event);
  expect(event).toHaveProperty('extensions', { xb3traceid: '7' });
  expect(extract(event).getValue(key)).toBe('7');
});
