import { trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { correlation, type BusEvent } from 'headgate';
import { memoryTransport } from 'headgate/memory';
import { tracing } from 'headgate/opentelemetry';
import { describe, expect, it } from 'vitest';
import { fakeBroker } from './fake-broker.js';
import { tablesOn, until, useServer, withPostgres } from './support.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
const inSpan = <T>(name: string, work: () => T) =>
  trace.getTracer('test').startActiveSpan(name, async (span) => {
    const result = await work();
    span.end();
    return { result, traceId: span.spanContext().traceId };
  });

describe.skipIf(!withPostgres)('an event of the outbox', () => {
  const server = useServer();

  it.each(['a transport', 'no transport'])(
    'is in one trace and one chain with its request and its effects, with %s',
    async (how) => {
      const { pool, outbox, inbox, relayTo, emptied } = await tablesOn(server.url);
      const transport = how === 'a transport' ? memoryTransport({ group: 'shop' }) : undefined;
      const { bus } = (
        await inSpan('start', () => relayTo({ transport, interceptor: [correlation(), tracing()] }))
      ).result;
      const events: BusEvent[] = [];
      bus.on(
        'placed',
        inbox.once('ledger', (event, _, tx) => (events.push(event), outbox.add(tx, 'booked', 1))),
      );
      bus.on('booked', (event) => (events.push(event), outbox.add(pool, 'mailed', 1)));
      bus.on('mailed', (event) => events.push(event));
      await bus.start();
      exporter.reset();

      const { result: id, traceId } = await inSpan('request', () => outbox.add(pool, 'placed', 1));
      await until(() => events.length === 3);
      await emptied();
      await bus.idle();
      const traces = exporter.getFinishedSpans().map((span) => span.spanContext().traceId);
      expect(traces).toEqual(Array(transport ? 7 : 4).fill(traceId));
      expect(events.map(({ extensions }) => [extensions?.correlationid, extensions?.causationid])).toEqual([
        [id, undefined],
        [id, id],
        [id, events[1]!.id],
      ]);
    },
  );

  it('keeps a trace that its caller gave, and gets none outside a span', async () => {
    const { pool, outbox, relayTo, emptied } = await tablesOn(server.url);
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    await inSpan('request', () => outbox.add(pool, 'a', 1, { key: 'k', extensions: { traceparent } }));
    await outbox.add(pool, 'a', 2, { key: 'k' });
    const broker = fakeBroker();
    relayTo({ transport: broker.transport() });
    await emptied();
    expect(broker.sent.map((event) => event['traceparent'])).toEqual([traceparent, undefined]);
  });
});
