import { Writable } from 'node:stream';
import { expect, it } from 'vitest';
import { never, rig, settle } from '../../../test/support/core.js';
import { record } from '../index.js';

it('writes each event as a line, even while the bus is saturated', async () => {
  const { bus, log } = rig({ maxConcurrentDispatches: 1 });
  bus.on('hog', never);
  void bus.publish('hog', 0);
  record(bus, new Writable({ write: (chunk, _, done) => (log.push(String(chunk)), done()) }));
  await bus.publish('a', { n: 1 });
  expect(log).toEqual(['{"topic":"a","data":{"n":1},"time":"1970-01-01T00:00:00.000Z"}\n']);
});

it('holds back the publisher for a slow writable, and reports what it cannot write', async () => {
  const { bus, log } = rig();
  let finishWrite = () => {};
  record(bus, new Writable({ highWaterMark: 1, write: (_chunk, _, done) => void (finishWrite = done) }));
  const published = bus.publish('a', 1).then(() => log.push('published'));
  await settle();
  expect(log).toEqual([]);
  finishWrite();
  await published;
  expect((await bus.publish('a', 1n)).errors).toMatchObject([{ listener: 'record' }]);
});
