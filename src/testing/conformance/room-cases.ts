import { BehaviorSubject } from 'rxjs';
import { dataOf, fail, HOUR, latch, needing, range, same, sorted, unique } from './scene.js';

/** A listener that can take no more holds up no other. */
export const roomCases = needing('lanes', {
  async 'an alarm does not wait behind 500 mails, and the mails then go in order'(scene) {
    const member = scene.member({}, { maxConcurrentDispatches: 2 });
    const { opened, open } = latch();
    const mails: number[] = [];
    member.bus.on('number', ({ data }) => mails.push(data as number) && opened, {
      name: 'mail',
      concurrency: 1,
    });
    member.bus.on('alarm', (event) => member.events.push(event), { name: 'alarm', reservedSlots: 1 });
    await member.bus.start();
    await scene.publish(member, 500, () => 'key');
    await member.bus.publish('alarm', null, { key: 'key' });
    await scene.until('the alarm has run', () => member.events.length === 1);
    same('the mails so far, and the backlog', [mails.length, member.bus.stats().backlog], [1, 100]);
    await scene.lane(member, 'mail', { state: 'active', waiting: 400 });
    open();
    await member.bus.publish('number', 500, { key: 'key' });
    await scene.until('the mails have gone', () => mails.length >= 501);
    same('the mails', mails, range(501));
  },

  async 'a hundred handlers that each wait for a reply all finish'(scene) {
    const member = scene.member({}, { maxConcurrentDispatches: 101 });
    const replies = range(100).map(latch);
    let [begun, finished] = [0, 0];
    const ask = async (n: number): Promise<void> => {
      begun++;
      await replies[n]!.opened;
      finished++;
    };
    member.bus.on('number', ({ data }) => ask(data as number), { name: 'ask' });
    member.bus.on('reply', ({ data }) => replies[data as number]!.open(), {
      name: 'reply',
      reservedSlots: 1,
    });
    await member.bus.start();
    await scene.publish(member, 100);
    await scene.until('all wait', () => begun === 100);
    await Promise.all(range(100).map((n) => member.bus.publish('reply', n)));
    await scene.until('all have finished', () => finished === 100);
  },

  async "a paused listener's events wait in its lane, and use no attempt"(scene) {
    const member = await scene.collect({ maxDeliveries: 1 });
    const paused = new BehaviorSubject(true);
    const saves: number[] = [];
    member.bus.on('number', ({ data }) => saves.push(data as number), { name: 'save', pauseWhile: paused });
    await scene.publish(member, 300, () => 'key');
    await scene.until('the other listener has all', () => member.events.length >= 300);
    await scene.lane(member, 'save', { state: 'paused', waiting: 300 });
    paused.next(false);
    await scene.until('the paused one has too', () => saves.length >= 300);
    same('its events', saves, range(300));
  },

  async 'a listener that always fails holds up no other, past maxHeld too'(scene) {
    const member = scene.member({ prefetch: 20, maxHeld: 50, redeliveryDelayMs: HOUR });
    member.bus.on('number', (event) => member.events.push(event), { name: 'healthy' });
    member.bus.on('number', () => fail(), { name: 'broken' });
    await member.bus.start();
    await scene.publish(member, 500);
    await scene.until('the healthy listener has all', () => unique(dataOf(member.events)).length === 500);
    same('its runs', sorted(dataOf(member.events)), range(500));
    same('whether the retries here are within the limits', member.transport.stats().pausing <= 70, true);
    same('the warnings', scene.warnings(member), []);
  },
});
