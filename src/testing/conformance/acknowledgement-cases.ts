import { faultsOf } from '../../bus/transport/faults.js';
import { batch } from '../../operators/batch.js';
import { dataOf, fail, latch, never, pause, range, same, sorted, unique, type Cases } from './scene.js';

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
    await scene.until('the rest are set aside', () => first.transport.stats().setAside > 0);
    await first.bus.shutdown();
    const second = await scene.collect();
    await scene.until('the rest have come', () => unique(dataOf(second.events)).length >= 46);
    same('the rest', unique(dataOf(second.events)), range(50).slice(4));
  },

  async 'a stream whose body has timed out stays within prefetch, and loses nothing'(scene) {
    const member = scene.member({ prefetch: 10 });
    const items = member.bus.stream('number', { timeoutMs: 200 });
    await member.bus.start();
    await scene.publish(member, 500);
    await items.next();
    await scene.until('the body has timed out', () => member.bus.stats().outcomes.timedOut);
    await scene.roundTrip(member);
    same('the count acknowledged', member.transport.stats().acknowledged, 0);
    same('whether the backlog is within prefetch', member.bus.stats().backlog <= 10, true);
    const read = new Set<unknown>();
    for await (const { data } of items) if (read.add(data).size === 500) break;
  },

  async 'a bus with no listener takes nothing'(scene) {
    const member = scene.member();
    await member.bus.start();
    await scene.publish(member, 1000);
    await pause(500);
    same('the count received', member.transport.stats().received, 0);
    member.bus.on('number', (event) => member.events.push(event));
    await scene.until('all have come', () => unique(dataOf(member.events)).length === 1000);
  },

  async 'an event among the topics waits for its listener, and uses no attempt'(scene) {
    const member = scene.member({ topics: ['num*'], maxDeliveries: 1 });
    member.bus.on('other', (event) => member.events.push(event));
    await member.bus.start();
    await scene.publish(member, 3);
    await member.bus.publish('other', 3);
    await scene.until('they have been set aside twice', () => member.transport.stats().setAside >= 6);
    await scene.until('the other event has come', () => member.events.length === 1);
    member.bus.on('number', (event) => member.events.push(event));
    await scene.acknowledged(member, 4);
    same('the events', sorted(dataOf(member.events)), range(4));
    same('the warnings', scene.warnings(member), ['set-aside']);
  },

  async 'a keyed debounce stays within maxBacklog, and its failures come again'(scene) {
    const member = scene.member({}, { maxBacklog: 200 });
    const [failed, handled] = [new Set<unknown>(), new Set<unknown>()];
    let peak = 0;
    member.bus.on(
      'number',
      ({ data }) => {
        peak = Math.max(peak, member.bus.stats().backlog);
        if ((data as number) % 100 === 0 && !failed.has(data)) fail(failed.add(data));
        handled.add(data);
      },
      { debounceMs: 20, key: ({ data }) => data },
    );
    await member.bus.start();
    await scene.publish(scene.member(), 2000);
    await scene.until('all are handled', () => handled.size === 2000);
    same('whether the backlog stayed within its limit', peak <= 200, true);
    same('the count acknowledged early', member.transport.stats().acknowledgedEarly, 0);
  },

  async 'a batch holds its messages outside prefetch, ends early at maxHeld, and goes back at shutdown'(
    scene,
  ) {
    const first = scene.member({ prefetch: 5, maxHeld: 40 });
    const handled: number[] = [];
    first.bus
      .from('number')
      .pipe(batch({ size: 1000, maxWaitMs: 3_600_000 }))
      .listen((events) => handled.push(...dataOf(events)), { name: 'collect' });
    await first.bus.start();
    await scene.publish(first, 60, () => 'key');
    await scene.until('all are handled or held', () => handled.length + first.transport.stats().held === 60);
    await scene.until('a batch has ended early', () => handled.length > 0);
    const count = handled.length;
    same('whether it ended at maxHeld', count > 40 && count <= 45, true);
    await first.bus.shutdown();
    same('the count handled', handled.length, count);
    const second = await scene.collect();
    await scene.acknowledged(second, 60 - count);
    same('the rest', sorted(dataOf(second.events)), range(60).slice(count));
  },

  async 'a window that outlasts maxHoldMs runs on, and its failure is stored'(scene) {
    const member = scene.member({ maxHoldMs: 10, maxDeliveries: 2 });
    member.bus.on('number', (event) => fail(member.events.push(event)), { debounceMs: 1000 });
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.until('there is a dead letter', () => member.transport.stats().deadLettered === 1);
    const { acknowledgedEarly } = member.transport.stats();
    same('the runs and the early acknowledgements', [member.events.length, acknowledgedEarly], [2, 1]);
    same('the warnings', scene.warnings(member), ['acknowledged-early', 'dead-letter']);
  },

  async 'shutdown finishes the running job, and gives back the rest of its line'(scene) {
    const first = scene.member();
    const { opened, open } = latch();
    first.bus.on('number', (event) => first.events.push(event) && opened, { mode: 'queued' });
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

  // This is what RabbitMQ's `consumer_timeout` does to a line that is longer than it.
  async 'a lost connection withdraws the line, so the next connection makes progress'(scene) {
    const member = scene.member({ prefetch: 10 });
    const { opened, open } = latch();
    member.bus.on('number', (event) => member.events.push(event) && opened, { mode: 'queued' });
    await member.bus.start();
    await scene.publish(member, 30, () => 'key');
    await scene.until('the line is full', () => member.bus.stats().backlog === 10);
    faultsOf(member.transport).disconnect();
    same('the backlog', member.bus.stats().backlog, 1);
    open();
    await scene.acknowledged(member, 30);
    same('the runs', sorted(dataOf(member.events)), [0, ...range(30)]);
  },

  async "a delivery that its listener's removal cuts off comes again, to that listener"(scene) {
    const member = scene.member({ maxDeliveries: 1 });
    let audits = 0;
    member.bus.on('number', () => audits++);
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
