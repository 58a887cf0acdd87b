import { expect, it } from 'vitest';
import { never, rig } from '../../../test/support/core.js';
import { scripted } from '../../../test/transports/scripted.js';
import { faultsOf } from '../../testing/index.js';
import { MemoryBroker, memoryTransport } from './index.js';

it('tells the depth of a group on the clock of the bus', async () => {
  const transport = memoryTransport({ prefetch: 2 });
  const { bus, advance } = rig({ transport });
  await expect(transport.depth()).rejects.toThrow("there is no group 'default'");
  await transport.declareGroup();
  expect(await transport.depth()).toEqual({
    waiting: 0,
    unacknowledged: 0,
    retrying: 0,
    deadLetters: 0,
    listeners: [],
  });
  for (const n of [1, 2, 3]) await bus.publish('t', n);
  bus.on('t', never);
  await bus.start();
  await advance(700);
  expect(await transport.depth()).toMatchObject({ waiting: 1, unacknowledged: 2, oldestAgeMs: 700 });
});

it('deletes a group only once its consumers have gone', async () => {
  const transport = memoryTransport();
  const { bus } = rig({ transport });
  bus.on('t', never);
  await bus.start();
  await expect(transport.deleteGroup()).rejects.toMatchObject({ code: 'refused' });
  await bus.shutdown();
  await transport.deleteGroup();
  await expect(transport.deleteGroup()).rejects.toThrow('there is no group');
});

it('reconnects after a disconnect, and never after a crash', async () => {
  const broker = new MemoryBroker();
  const transport = memoryTransport({ broker });
  const { bus, advance, log } = rig({ transport });
  bus.on('t', ({ data }) => log.push(data) && never());
  await bus.start();
  await bus.publish('t', 1);
  await advance(0);
  faultsOf(transport).disconnect();
  await advance(1000);
  faultsOf(transport).crash();
  await advance(5000);
  // The handler still runs when its message comes back, so it is not started again.
  expect([transport.stats().received, log]).toEqual([2, [1]]);
  expect(await memoryTransport({ broker }).depth()).toMatchObject({ waiting: 1, unacknowledged: 0 });
  expect(() => faultsOf({} as never)).toThrow('must be made by createTransport');
});

it('says so when an adapter or the options lack what a group command needs', async () => {
  await expect(scripted().transport.declareGroup()).rejects.toThrow('does not offer declareGroup');
  await expect(scripted({ group: undefined }).transport.depth()).rejects.toThrow("needs the option 'group'");
});
