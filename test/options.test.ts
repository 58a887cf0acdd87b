import { createBus } from 'headgate';
import { createAppHost, simulateHouse } from 'headgate/apps';
import { kafkaTransport } from 'headgate/kafka';
import { memoryTransport } from 'headgate/memory';
import { createMonitor, startMonitor } from 'headgate/monitor';
import { tracing } from 'headgate/opentelemetry';
import { createSemaphore, debounce, gate, listen, mode, throttle } from 'headgate/operators';
import { rabbitmqTransport } from 'headgate/rabbitmq';
import { useBusStats, useListener } from 'headgate/react';
import { redisTransport } from 'headgate/redis';
import { openStore } from 'headgate/sqlite';
import { checkDelivery, createTestBus, createTestHome, transportConformance } from 'headgate/testing';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';

const work = async () => {};
const inSetup = (setup) => checkDelivery({ events: fc.constant([]), runs: 1, seed: 1, setup });

/** Each takes its options last. */
const calls: Record<string, (options: any) => unknown> = {
  createBus,
  on: (options) => createBus().on('a', work, options),
  stream: (options) => createBus().stream('a', options),
  publish: (options) => createBus().publish('a', 1, options),
  shutdown: (options) => createBus().shutdown(options),
  gate: (options) => gate(createSemaphore(1), work, options),
  listen: (options) => listen(createSemaphore(1), work, options),
  mode: (options) => mode('queued', work, options),
  debounce: (options) => debounce(1, options),
  throttle: (options) => throttle(1, options),
  useListener: (options) => useListener(createBus(), 'a', work, options),
  useBusStats: (options) => useBusStats(createBus(), options),
  createAppHost: (options) => createAppHost(createBus(), options),
  simulateHouse: (options) => simulateHouse(createBus(), options),
  createMonitor: (options) => createMonitor(createBus(), options),
  startMonitor: (options) => startMonitor(createBus(), options),
  openStore: (options) => openStore(':memory:', options),
  tracing,
  memoryTransport,
  redisTransport,
  rabbitmqTransport,
  kafkaTransport,
  'deadLetters.list': (options) => memoryTransport().deadLetters.list(options),
  'deadLetters.replay': (options) => memoryTransport().deadLetters.replay(options),
  'deadLetters.discard': (options) => memoryTransport().deadLetters.discard(options),
  createTestBus,
  createTestHome,
  checkDelivery,
  'on, in checkDelivery': (options) => inSetup((bus) => void bus.on('a', work, options)),
  'stream, in checkDelivery': (options) => inSetup((bus) => void bus.stream('a', options)),
  transportConformance,
};

describe.each(Object.entries(calls))('%s', (_name, call) => {
  it.each([null, 5, 'queued', work])('refuses %s in place of its options', async (options) => {
    await expect(async () => call(options)).rejects.toThrow('options must be an object');
  });

  it('refuses an unknown option', async () => {
    await expect(async () => call({ colour: 1 })).rejects.toThrow("unknown option 'colour'");
  });
});
