import type { TransportOptions } from '../../broker/index.js';
import type { BusEvent, ListenerOptions } from '../../bus/index.js';
import {
  dataOf,
  fail,
  HOUR,
  needing,
  range,
  same,
  sorted,
  unique,
  type Member,
  type Scene,
} from './scene.js';

const eachItsKey = (n: number): string => `key-${n}`;

/** A started member with the listener `audit`, and with whatever `setUp` adds. */
async function worker(
  scene: Scene,
  setUp?: (member: Member) => unknown,
  options?: TransportOptions,
): Promise<Member> {
  const member = scene.member(options);
  member.bus.on('*', (event) => member.events.push(event), { name: 'audit' });
  setUp?.(member);
  await member.bus.start();
  return member;
}

const keepIn =
  (numbers: unknown[], options: ListenerOptions, topics: string | string[] = 'number') =>
  ({ bus }: Member): unknown =>
    bus.on(topics, ({ data }) => numbers.push(data), options);

/** The group knows its listeners, so a process that lacks one leaves its events for it. */
export const deployCases = needing('lanes', {
  async 'a new listener misses nothing while an old process shares its group'(scene) {
    const mails: number[] = [];
    const old = await worker(scene);
    await worker(scene, keepIn(mails, { name: 'mail' }));
    await scene.publish(old, 40, eachItsKey);
    await scene.until('the new listener has all', () => unique(mails).length === 40);
  },

  async 'a listener that is added to a running process becomes known'(scene) {
    const mails: number[] = [];
    const [old, late] = [await worker(scene), await worker(scene)];
    keepIn(mails, { name: 'mail' })(late);
    await scene.lane(old, 'mail', { state: 'active' });
    await late.bus.shutdown();
    await scene.lane(old, 'mail', { state: 'absent' });
    await scene.publish(old, 20, eachItsKey);
    await scene.lane(old, 'mail', { waiting: 20 });
    await worker(scene, keepIn(mails, { name: 'mail' }));
    await scene.until('it has what it was left', () => unique(mails).length === 20);
  },

  async 'a listener that gains a topic misses none of it while its old copy runs'(scene) {
    const seen: number[] = [];
    const old = await worker(scene, keepIn(seen, { name: 'mail' }, 'other'));
    await worker(scene, keepIn(seen, { name: 'mail' }, ['other', 'number']));
    await scene.publish(old, 40, eachItsKey);
    await scene.until('the wider copy has all', () => unique(seen).length === 40);
  },

  async 'processes that lack a listener use none of its attempts'(scene) {
    const options = { maxDeliveries: 2 };
    const old = await Promise.all(range(3).map(() => worker(scene, undefined, options)));
    const [failed, handled] = [new Set<unknown>(), new Set<unknown>()];
    const latest = await worker(
      scene,
      ({ bus }) =>
        bus.on('number', ({ data }) => (failed.has(data) ? handled.add(data) : fail(failed.add(data))), {
          name: 'mail',
        }),
      options,
    );
    await scene.publish(old[0]!, 20, eachItsKey);
    await scene.until('all are handled', () => handled.size === 20);
    same('the dead letters', await latest.transport.deadLetters.list(), []);
  },

  async 'retries reach the right namesake while their list is unchanged, and all of them once it has changed'(
    scene,
  ) {
    const runs: Record<string, number[]> = { first: [], second: [], added: [] };
    async function deploy(names: string[], isBroken: boolean): Promise<Member> {
      const member = scene.member({ redeliveryDelayMs: HOUR });
      for (const name of names) {
        member.bus.on('number', ({ data }) =>
          isBroken && name === 'second' ? fail() : runs[name]!.push(data as number),
        );
      }
      await member.bus.start();
      return member;
    }
    const first = await deploy(['first', 'second'], true);
    await scene.publish(first, 5);
    await scene.pausing(first, 5);
    await first.bus.shutdown();

    const unchanged = await deploy(['first', 'second'], true);
    await scene.pausing(unchanged, 5);
    await unchanged.bus.shutdown();
    same('the runs of the healthy namesake', sorted(runs.first!), range(5));

    const changed = await deploy(['added', 'first', 'second'], false);
    await scene.until('the right one has them', () => unique(runs.second!).length === 5);
    same('the warnings', scene.warnings(changed), ['namesakes']);
  },

  async 'retries reach a namesake that a deploy has moved up the list'(scene) {
    const first = scene.member({ redeliveryDelayMs: HOUR });
    first.bus.on('number', () => {});
    first.bus.on('number', () => fail());
    await first.bus.start();
    await scene.publish(first, 5);
    await scene.pausing(first, 5);
    await first.bus.shutdown();
    const second = scene.member();
    second.bus.on('number', (event) => second.events.push(event));
    await second.bus.start();
    await scene.until('it has them', () => unique(dataOf(second.events)).length === 5);
  },

  async 'retries reach a namesake that has swapped places with another'(scene) {
    const handled: number[] = [];
    let isBroken = true;
    const handlers = [
      (): void => {},
      ({ data }: BusEvent): unknown => (isBroken ? fail() : handled.push(data as number)),
    ];
    const first = scene.member({ redeliveryDelayMs: HOUR });
    for (const handler of handlers) first.bus.on('number', handler);
    await first.bus.start();
    await scene.publish(first, 5);
    await scene.pausing(first, 5);
    await first.bus.shutdown();
    isBroken = false;
    const second = scene.member();
    for (const handler of handlers.reverse()) second.bus.on('number', handler);
    await second.bus.start();
    await scene.until('it has them', () => unique(handled).length === 5);
  },

  async 'a listener that is renamed with formerly gets each event once, under traffic too'(scene) {
    const handled: number[] = [];
    const old = await worker(
      scene,
      ({ bus }) =>
        bus.on('number', ({ data }) => ((data as number) < 5 ? fail() : handled.push(data as number)), {
          name: 'mail',
        }),
      { redeliveryDelayMs: HOUR },
    );
    await scene.publish(old, 5, eachItsKey);
    await scene.pausing(old, 5);
    const latest = await worker(scene, keepIn(handled, { name: 'notify', formerly: 'mail' }));
    const publisher = scene.member();
    const traffic = (async (): Promise<void> => {
      for (const n of range(60).slice(5)) await publisher.bus.publish('number', n, { key: eachItsKey(n) });
    })();
    await scene.until('some are handled', () => handled.length > 10);
    await old.bus.shutdown();
    await traffic;
    await scene.until('all are handled', () => unique(handled).length === 60);
    await scene.until('nothing is out', () => latest.transport.stats().unacknowledged === 0);
    same('the runs', sorted(handled), range(60));
    same("its sibling's runs", sorted(dataOf([...old.events, ...latest.events])), range(60));
  },

  async "a dead letter is replayed to its listener's new name"(scene) {
    const old = await worker(scene, ({ bus }) => bus.on('number', fail, { name: 'mail' }), {
      maxDeliveries: 1,
    });
    await scene.publish(old, 1);
    await scene.acknowledged(old, 1);
    await old.bus.shutdown();
    const handled: number[] = [];
    const latest = await worker(scene, keepIn(handled, { name: 'notify', formerly: 'mail' }));
    await latest.transport.deadLetters.replay();
    await scene.acknowledged(latest, 1);
    same('the runs of the two listeners', [handled, latest.events], [[0], []]);
  },

  async "an absent listener's lane fills until absentListenerMs, and is then kept"(scene) {
    const mails: number[] = [];
    const gone = await worker(scene, keepIn(mails, { name: 'mail' }));
    await gone.bus.shutdown();
    const patient = await worker(scene);
    await scene.publish(patient, 10);
    await scene.until('they have been left', () => patient.events.length === 10);
    await scene.lane(patient, 'mail', { state: 'absent', waiting: 10 });
    await patient.bus.shutdown();

    const impatient = await worker(scene, undefined, { absentListenerMs: 1 });
    await scene.lane(impatient, 'mail', { state: 'ended', waiting: 10 });
    same('the warnings', scene.warnings(impatient), ['listener-ended']);
    await impatient.bus.publish('number', 10);
    await scene.acknowledged(impatient, 1);
    await worker(scene, keepIn(mails, { name: 'mail' }));
    await scene.until('it has what it was left', () => mails.length >= 10);
    same('the events', sorted(mails), range(10));
  },

  async 'a listener that its last process unsubscribes is left nothing more'(scene) {
    const other = await worker(scene);
    const member = await worker(scene, ({ bus }) =>
      bus.on('number', () => {}, { name: 'mail', signal: scene.stopping.signal }),
    );
    scene.stopping.abort();
    await scene.lane(other, 'mail', undefined);
    await member.bus.shutdown();
    await scene.publish(other, 10);
    await scene.acknowledged(other, 10);
    same('the count of copies', other.transport.stats().postponed, 0);
  },

  async 'forgetListener ends an absence and discards the lane, and is refused for a listener that runs'(
    scene,
  ) {
    const mails: number[] = [];
    await (await worker(scene, keepIn(mails, { name: 'mail' }))).bus.shutdown();
    const member = await worker(scene);
    await scene.publish(member, 5);
    await scene.lane(member, 'mail', { state: 'absent', waiting: 5 });
    const refusal = await member.transport
      .forgetListener('audit')
      .catch(({ code }: { code?: string }) => code);
    same('forgetting a listener that runs', refusal, 'refused');
    await member.transport.forgetListener('mail');
    await scene.lane(member, 'mail', undefined);
    await worker(scene, keepIn(mails, { name: 'mail' }));
    await member.bus.publish('number', 5);
    await scene.until('it has the new event', () => mails.includes(5));
    same('its events', mails, [5]);
  },
});
