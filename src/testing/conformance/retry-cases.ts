import { concatWith, distinctUntilChanged, mergeMap, NEVER, of, tap, type Observable } from 'rxjs';
import type { BusEvent, ListenerOptions } from '../../bus/index.js';
import { PermanentError } from '../../engine/errors.js';
import { debounce } from '../../operators/debounce.js';
import { dataOf, fail, latch, never, same, unique, type Cases, type Scene } from './scene.js';

async function failsUntilDead(scene: Scene, options: ListenerOptions): Promise<void> {
  const member = scene.member({ maxDeliveries: 3 });
  member.bus.on('number', (event) => fail(member.events.push(event)), options);
  await member.bus.start();
  await scene.publish(member, 1);
  await scene.acknowledged(member, 1);
  same(
    'the runs and the dead letters',
    [member.events.length, member.transport.stats().deadLettered],
    [3, 1],
  );
}

/** A failure concerns one listener. */
export const retryCases: Cases = {
  'a redelivery passes the throttle that admitted it': (scene) =>
    failsUntilDead(scene, { throttleMs: 3_600_000 }),

  'a once listener stays reachable for its redelivery': (scene) => failsUntilDead(scene, { once: true }),

  async 'a once listener ends when its redelivery succeeds'(scene) {
    const member = scene.member();
    const once = member.bus.on('number', (event) => member.events.push(event) === 1 && fail(), {
      once: true,
    });
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same('the runs, and whether it has ended', [member.events.length, once.closed], [2, true]);
  },

  async 'a redelivery passes drop_newest on a saturated bus'(scene) {
    const member = scene.member({}, { maxConcurrentDispatches: 1 });
    const { opened, open } = latch();
    const options = { backpressure: 'drop_newest', priority: 1 } as const;
    member.bus.on('number', async (event) => member.events.push(event) === 1 && fail(), options);
    member.bus.on('number', () => opened);
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.until('it has come again', () => member.bus.listeners()[0]!.received === 2);
    open();
    await scene.until('it has run again', () => member.events.length === 2);
  },

  async 'a redelivery passes the debounce that admitted it'(scene) {
    const member = scene.member();
    const { bus, events } = member;
    // Only the first window is short.
    const windows = (event: BusEvent): Observable<BusEvent> =>
      of(event).pipe(concatWith(NEVER), debounce(events.length === 0 ? 1 : 3_600_000));
    bus
      .from('number')
      .pipe(mergeMap(windows))
      .listen((event) => events.push(event) === 1 && fail());
    await bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same('the runs', events.length, 2);
  },

  async 'under restart, a redelivery never cancels a newer event'(scene) {
    const member = scene.member({ redeliveryDelayMs: 500 });
    const { bus, events, transport } = member;
    const { opened, open } = latch();
    // The older event fails for as long as the newer one has not begun.
    bus.on('number', (event) => (event.data === 0 ? fail() : events.push(event) && opened), {
      mode: 'restart',
    });
    await bus.start();
    await bus.publish('number', 0, { time: 1000 });
    await scene.until('the older one has failed', () => transport.stats().redelivered > 0);
    await bus.publish('number', 1, { time: 2000 });
    await scene.until('the redelivery has given way', () => bus.stats().outcomes.cancelled);
    open();
    await scene.acknowledged(member, 2);
    const { handled, cancelled } = bus.stats().outcomes;
    same('the counts handled and cancelled', [handled, cancelled], [1, 1]);
  },

  async 'a redelivery that its pipe swallows is a failed run, and retry does not repeat the pipe'(scene) {
    const member = scene.member({ maxDeliveries: 2 });
    let passes = 0;
    member.bus
      .from('number')
      .pipe(
        tap(() => passes++),
        distinctUntilChanged((a, b) => a.id === b.id),
      )
      .listen((event) => fail(member.events.push(event)), { retry: { attempts: 3 } });
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.until('there is a dead letter', () => member.transport.stats().deadLettered === 1);
    same('the runs, and the passes through the pipe', [member.events.length, passes], [3, 2]);
  },

  async 'a redelivery whose listener is gone is a failed run'(scene) {
    const member = await scene.collect({ maxDeliveries: 3 });
    const job = member.bus.on('number', (): never => fail(job.unsubscribe()), { name: 'job' });
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    const letters = await member.transport.deadLetters.list();
    same(
      'the dead letters',
      letters.map(({ error, attempts }) => [error, attempts]),
      [['job: this process has no such listener', 3]],
    );
    same('the runs of the other listener', member.events.length, 1);
  },

  async 'a dead letter names its listener, and a replay goes to that one, if the broker can postpone'(scene) {
    const member = scene.member();
    const { deadLetters } = member.transport;
    const runs = [0, 0, 0];
    for (const [index, app] of ['one', 'two', 'two'].entries()) {
      const handler = (): void => {
        if (++runs[index]! < 3 && index === 2) throw new PermanentError('hopeless');
      };
      member.bus.on('number', handler, { app, name: 'job' });
    }
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same(
      'the dead letters',
      (await deadLetters.list()).map(({ listener, attempts }) => [listener, attempts]),
      [[{ app: 'two', name: 'job', index: 1 }, 1]],
    );
    await deadLetters.replay();
    await scene.acknowledged(member, 2);
    const others = scene.capabilities.postpones ? 1 : 2;
    same('the runs', runs, [others, others, 2]);
    await deadLetters.replay({ allListeners: true });
    await scene.acknowledged(member, 3);
    same('the runs after a replay to all', runs, [others + 1, others + 1, 3]);
  },

  async 'a listener that always fails does not hold up a healthy one, if the broker can postpone'(scene) {
    const { postpones } = scene.capabilities;
    const member = await scene.collect({ prefetch: 20, redeliveryDelayMs: 3_600_000 });
    member.bus.on('number', () => fail(), { name: 'broken' });
    await scene.publish(member, 500);
    const expected = postpones ? 500 : 20;
    await scene.until('every failure waits', () => {
      const { postponed, pausing } = member.transport.stats();
      return (postpones ? postponed : pausing) === expected;
    });
    same('the runs of the healthy listener', member.events.length, expected);
    same('the events among them', unique(dataOf(member.events)).length, expected);
    same(
      'the warnings',
      member.warnings.map(({ code }) => code),
      postpones ? [] : ['pause-in-process'],
    );
  },

  async 'the count of failures passes to the next process, if the broker can postpone'(scene) {
    const first = await scene.collect({}, () => (first.events.length < 3 ? fail() : never()));
    await scene.publish(first, 1);
    await scene.until('the third attempt runs', () => first.events.length === 3);
    await first.bus.shutdown({ timeoutMs: 0 });
    const second = await scene.collect({ maxDeliveries: 5 }, fail);
    await scene.acknowledged(second, 1);
    same('the runs in the second process', second.events.length, scene.capabilities.postpones ? 3 : 5);
  },
};
