import { faultsOf } from '../../broker/faults.js';
import { dataOf, fail, latch, never, range, same, sorted, unique, type Cases } from './scene.js';

/** Nothing is acknowledged that was not done. */
export const acknowledgementCases: Cases = {
  async 'what a stream had yet to read when its loop threw goes to the next process'(scene) {
    const first = scene.member();
    const items = first.bus.stream('number', { name: 'collect' });
    await first.bus.start();
    await scene.publish(first, 1000, () => 'key');
    const read: number[] = [];
    await (async (): Promise<void> => {
      for await (const { data } of items) read.push(read.length === 4 ? fail() : (data as number));
    })().catch(() => {});
    // The first process lives on, with no listener.
    const second = await scene.collect();
    await scene.until(
      'the rest have come',
      () => unique([...read, ...dataOf(second.events)]).length === 1000,
    );
    if (scene.capabilities.individualAcks) same('the count of the rest', second.events.length, 996);
  },

  async 'a stream that was left is still owed its events, also if other listeners take them'(scene) {
    const first = scene.member({ maxDeliveries: 1 });
    first.bus.on('*', (event) => first.events.push(event), { name: 'audit' });
    const items = first.bus.stream('number', { name: 'collect' });
    await first.bus.start();
    await scene.publish(first, 50, () => 'key');
    for await (const { data } of items) if (data === 4) break;
    await scene.until('the other listener has all', () => first.events.length >= 50);
    await first.bus.shutdown();
    const second = await scene.collect();
    await scene.until('the rest have come', () => unique(dataOf(second.events)).length >= 46);
    same('the rest', unique(dataOf(second.events)), range(50).slice(4));
  },

  async 'a stream that its signal ended is owed nothing more'(scene) {
    const member = scene.member();
    const stop = new AbortController();
    member.bus.on('other', () => {});
    member.bus.stream('number', { signal: stop.signal });
    stop.abort();
    await member.bus.start();
    await scene.publish(member, 3);
    await scene.acknowledged(member, 3);
    const { unmatched, setAside } = member.transport.stats();
    same('the counts unmatched and set aside', [unmatched, setAside], [3, 0]);
  },

  async 'a stream whose body has timed out stays within its limits, and loses nothing'(scene) {
    const member = scene.member({ prefetch: 10, maxHeld: 10 });
    const items = member.bus.stream('number', { timeoutMs: 200 });
    await member.bus.start();
    await scene.publish(member, 500);
    await items.next();
    await scene.until('the body has timed out', () => member.bus.stats().outcomes.timedOut);
    await member.bus.publish('round trip', null);
    same('the count acknowledged', member.transport.stats().acknowledged, 0);
    same('whether the backlog is within the limits', member.bus.stats().backlog <= 21, true);
    const read = new Set<unknown>();
    for await (const { data } of items) if (read.add(data).size === 500) break;
  },

  async 'a bus with no listener takes nothing'(scene) {
    const member = scene.member();
    await member.bus.start();
    await scene.publish(member, 1000);
    // Whatever it took would be missing there.
    const other = await scene.collect();
    await scene.acknowledged(other, 1000);
    await other.bus.shutdown();
    same('the count received', member.transport.stats().received, 0);
    member.bus.on('*', (event) => member.events.push(event), { name: 'collect' });
    await member.bus.publish('number', 1000);
    await scene.until('it takes events once it has a listener', () => dataOf(member.events).includes(1000));
  },

  async 'a bus with only an observer takes events'(scene) {
    const member = scene.member();
    member.bus.observe('number').subscribe((event) => member.events.push(event));
    await member.bus.start();
    await scene.publish(member, 3);
    await scene.acknowledged(member, 3);
    same('the events', sorted(dataOf(member.events)), range(3));
  },

  async 'an event among the topics waits for its listener, and uses no attempt'(scene) {
    const member = scene.member({ topics: ['num*'], maxDeliveries: 1 });
    member.bus.on('other', (event) => member.events.push(event));
    await member.bus.start();
    await scene.publish(member, 3);
    await member.bus.publish('other', 3);
    await scene.until('they have been set aside', () => member.transport.stats().setAside >= 3);
    await scene.until('the other event has come', () => member.events.length === 1);
    member.bus.on('number', (event) => member.events.push(event));
    await scene.acknowledged(member, 4);
    same('the events', sorted(dataOf(member.events)), range(4));
    same('the warnings', scene.warnings(member), ['set-aside']);
  },

  async 'shutdown finishes the running job, and gives back the rest of its line'(scene) {
    const first = scene.member();
    const { opened, open } = latch();
    first.bus.on('number', (event) => first.events.push(event) && opened, {
      name: 'collect',
      mode: 'queued',
    });
    await first.bus.start();
    await scene.publish(first, 20, () => 'key');
    await scene.until('all are in line', () => first.bus.stats().backlog === 20);
    const shutdown = first.bus.shutdown();
    open();
    same('the result', await shutdown, { drained: true, cancelled: 0 });
    same('the jobs that began', dataOf(first.events), [0]);
    const second = await scene.collect();
    await scene.acknowledged(second, 19);
    same('the rest', sorted(dataOf(second.events)), range(20).slice(1));
  },

  async 'a line that is cut off comes again in its order, if the broker keeps order'(scene) {
    if (!scene.capabilities.totalOrder) return;
    const member = scene.member();
    const { opened, open } = latch();
    const old = member.bus.on('number', () => opened, { name: 'job', mode: 'queued' });
    await member.bus.start();
    await scene.publish(member, 30);
    await scene.until('all are in line', () => member.bus.stats().backlog === 30);
    old.unsubscribe();
    open();
    member.bus.on('number', (event) => member.events.push(event), { name: 'job' });
    await scene.until('the rest have come', () => member.events.length >= 29);
    same('the rest', dataOf(member.events), range(30).slice(1));
  },

  // This is what RabbitMQ's `consumer_timeout` does to a line that is longer than it.
  async 'a lost connection withdraws the line, so the next connection makes progress'(scene) {
    const member = scene.member({ prefetch: 10 });
    const { opened, open } = latch();
    member.bus.on('number', (event) => member.events.push(event) && opened, { mode: 'queued' });
    await member.bus.start();
    await scene.publish(member, 30, () => 'key');
    await scene.until('the line is full', () => member.bus.stats().backlog === 10);
    await scene.copied(member, 30);
    faultsOf(member.transport).disconnect();
    same('whether the line is gone', member.bus.stats().backlog <= 1, true);
    open();
    await scene.acknowledged(member, 30);
    same('the runs', sorted(dataOf(member.events)), [0, ...range(30)]);
  },

  async "a delivery that its listener's removal cuts off comes again, to that listener"(scene) {
    const member = scene.member({ maxDeliveries: 1 });
    let audits = 0;
    member.bus.on('number', () => audits++, { name: 'audit' });
    const old = member.bus.on('number', never, { name: 'job', debounceMs: 3_600_000, key: ({ id }) => id });
    await member.bus.start();
    await scene.publish(member, 5);
    await scene.until('all are held', () => member.transport.stats().held === 5);
    old.unsubscribe();
    member.bus.on('number', (event) => member.events.push(event), { name: 'job' });
    await scene.acknowledged(member, 5);
    same('the runs of the two listeners', [sorted(dataOf(member.events)), audits], [range(5), 5]);
  },
};
