import { randomUUID } from 'node:crypto';
import { createBus, type BusEvent, type BusOptions, type BusWarning } from 'headgate';
import { transportConformance, type TransportCapabilities } from 'headgate/testing';
import type { BrokerTransport } from 'headgate/transport';
import { afterAll, beforeAll, describe, it, vi, type TestContext } from 'vitest';
import { startProxy } from './proxy.js';
import { redisIsVersion6 } from './servers/redis.js';
import { transportFor } from './transport-for.js';

export interface Server {
  url: string;
  restart?: () => Promise<void>;
  /** RabbitMQ: runs Erlang expressions in the server. */
  evaluate?: (expressions: string) => Promise<void>;
  stop(): Promise<void>;
}

export interface Broker {
  name: string;
  /** What has to be installed, if anything. */
  missing: string | undefined;
  /** Names the environment variable that points the conformance suite at another broker. */
  variable: string;
  driverMissing?: boolean;
  capabilities: TransportCapabilities;
  start(): Promise<Server>;
}

export const PATIENCE_MS = 120_000;
export const until = (test: () => unknown) => vi.waitUntil(test, { timeout: PATIENCE_MS, interval: 20 });
export const uniqueName = () => `test-${randomUUID()}`;

/**
 * Declares a broker's tests. The conformance suite uses the user's broker if one is named. The rest break
 * things, so they only ever use a throwaway server, which `more` gets.
 */
export function describeBroker(broker: Broker, more: (server: Server) => void) {
  const { name, missing, variable, capabilities } = broker;
  const ownUrl = broker.driverMissing ? undefined : process.env[variable];
  const server = {} as Server;

  if (missing) {
    const notice = `SKIPPED: the ${name} tests${ownUrl ? ' other than conformance' : ''}. Install ${missing}.`;
    if (process.env.HEADGATE_REQUIRE_ALL === '1') {
      it(`${name} is installed`, () =>
        Promise.reject(new Error(`${notice} HEADGATE_REQUIRE_ALL forbids that.`)));
    } else process.stderr.write(`\n${notice}\n`);
  }

  describe(name, { timeout: 3 * PATIENCE_MS }, () => {
    if (!missing) {
      beforeAll(async () => {
        Object.assign(server, await broker.start());
      }, 2 * PATIENCE_MS);
      afterAll(() => server.stop?.());
    }

    describe.skipIf(missing && !ownUrl)('conformance', { concurrent: true }, () => {
      const cases = transportConformance({
        createTransport: (options, namespace) =>
          transportFor(ownUrl ?? server.url, namespace, { ...options }),
        capabilities,
        timeoutMs: PATIENCE_MS,
      });
      for (const { name, run } of cases) it(name, run);
    });

    describe.skipIf(missing)('on a throwaway server', () => more(server));
  });
}

/** Like `unobservedBusOn`, but it keeps its events too. Its observer always has room for more. */
export function busOn(t: TestContext, transport: BrokerTransport, options: BusOptions = {}) {
  const member = unobservedBusOn(t, transport, options);
  const events: BusEvent<any>[] = [];
  member.bus.observe('*').subscribe((event) => events.push(event));
  return { ...member, events };
}

/** A bus that lasts as long as the test, and keeps its warnings and connection states. */
export function unobservedBusOn(
  { onTestFinished }: TestContext,
  transport: BrokerTransport,
  options: BusOptions = {},
) {
  const warnings: BusWarning[] = [];
  const states: string[] = [];
  const bus = createBus<Record<string, any>>({
    transport,
    onError() {},
    onWarning: (warning) => warnings.push(warning),
    ...options,
  });
  transport.state$.subscribe(({ status }) => states.at(-1) !== status && states.push(status));
  onTestFinished(async () => {
    await bus.shutdown({ timeoutMs: 0 });
  });
  const acknowledged = (count: number) => until(() => transport.stats().acknowledged >= count);
  return { bus, transport, warnings, states, acknowledged };
}

export async function proxyTo({ onTestFinished }: TestContext, ...args: Parameters<typeof startProxy>) {
  const proxy = await startProxy(...args);
  onTestFinished(() => proxy.stop());
  return proxy;
}

/** What a depth says of that many waiting events. Redis 6.2 cannot count them. */
export const waiting = (url: string, count: number) =>
  url.startsWith('redis') && redisIsVersion6() ? {} : { waiting: count };

/** Takes a group through all that a transport asks of its broker. */
export async function lifeOfAGroup(t: TestContext, url: string, name: string, more = {}) {
  const options = { group: name, maxDeliveries: 2, redeliveryDelayMs: 10, ...more };
  const { bus, transport, warnings } = busOn(t, transportFor(url, name, options));
  const runs = { healthy: 0, failing: 0 };
  bus.on('n', () => runs.healthy++, { name: 'healthy' });
  bus.on('n', () => ++runs.failing <= 2 && Promise.reject(new Error('no')), { name: 'failing' });
  await transport.declareGroup();
  await bus.publish('n', 1);
  t.expect(await transport.depth()).toMatchObject({ ...waiting(url, 1), retrying: 0, deadLetters: 0 });
  await bus.start();
  await until(() => transport.stats().deadLettered === 1);
  await until(async () => (await transport.deadLetters.count()) === 1);
  t.expect(await transport.deadLetters.list()).toMatchObject([
    { listener: { name: 'failing' }, attempts: 2 },
  ]);
  await transport.deadLetters.replay();
  await until(() => runs.failing === 3);
  await bus.shutdown();
  t.expect([runs.healthy, ...warnings.map(({ code }) => code)]).toEqual([1, 'dead-letter']);
  t.expect(await transport.depth()).toMatchObject({ waiting: 0, retrying: 0, deadLetters: 0 });
  await transport.deleteGroup();
  // Kafka's brokers learn of a deletion a moment after it is confirmed.
  const refusal = () => transport.depth().catch(({ code }) => code);
  await t.expect.poll(refusal, { timeout: PATIENCE_MS, interval: 1000 }).toBe('refused');
}
