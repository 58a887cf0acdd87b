import { it, type TestContext } from 'vitest';
import { connect } from '../../../src/adapters/kafka/connection.js';
import type { GroupState, IncomingMessage } from '../../../src/broker/adapter.js';
import { admin, createTopic, write } from './admin.js';
import { loadKafkaDriver } from '../servers/kafka.js';
import { uniqueName, until, type Server } from '../support.js';

const KEYS = 'abcdefghijklmnop'.split('');

const textOf = ({ body }: IncomingMessage): string => Buffer.from(body).toString();
const texts = (messages: IncomingMessage[]) => messages.map(textOf);
const laneMessage = (text: string, key?: string) => ({
  body: Buffer.from(text),
  key,
  note: 'a note',
  line: key,
});

/** What the adapter does by itself, with no bus above it. The topic and the group are both called `name`. */
export function laneTests(server: Server) {
  async function connectTo(t: TestContext, name: string, driver = {}) {
    const ending = new AbortController();
    const problems: unknown[] = [];
    const quick =
      'group.protocol' in driver ? {} : { 'session.timeout.ms': 6000, 'heartbeat.interval.ms': 300 };
    const shared = { 'bootstrap.servers': new URL(server.url).host, ...quick, ...driver };
    const connection = await connect(
      { kafka: loadKafkaDriver(), shared, topic: name, maxEventBytes: 1_000_000, sendTimeoutMs: 120_000 },
      {
        signal: ending.signal,
        lost: (error) => problems.push(error),
        warn: (...warning) => problems.push(warning),
      },
    );
    t.onTestFinished(() => ending.abort());
    const lanes = connection.lanes!(name);
    const send = (body: string, key = 'key') => connection.send({ body, key });
    const save = (revision: number, ...ordered: string[]) =>
      lanes.save({ revision, text: `${revision}`, ordered });
    return { connection, lanes, problems, send, save, crash: () => ending.abort() };
  }

  async function join(t: TestContext, name: string, driver = {}) {
    const parts = await connectTo(t, name, driver);
    const states: GroupState[] = [];
    const recalled: IncomingMessage[] = [];
    const consumer = await parts.connection.consume(name, 100, {
      recall: (messages) => recalled.push(...messages),
      changed: (state) => states.push(state),
    });
    async function receive(count: number) {
      const messages: IncomingMessage[] = [];
      while (messages.length < count) messages.push(...(await consumer.receive(count - messages.length)));
      return messages;
    }
    function open(lane: string) {
      const reader = consumer.member!.open(lane, () => {});
      const takeNow = (max = 1000) => reader.take(max, new Set());
      async function take(count: number) {
        const messages: IncomingMessage[] = [];
        await until(async () => messages.push(...(await takeNow(count - messages.length))) === count);
        return messages;
      }
      return { reader, take, takeNow };
    }
    return { ...parts, consumer, states, recalled, receive, open };
  }

  it('lets one of several saves of a revision succeed, and reads without creating anything', async (t) => {
    const name = uniqueName();
    const rivals = await Promise.all([1, 2, 3].map(() => connectTo(t, name)));
    await rivals[0]!.send('a');
    t.expect(await rivals[0]!.lanes.read()).toEqual({ record: undefined, members: [] });
    t.expect(await admin(server, 'listTopics', {})).not.toContain(`${name}.lanes.${name}._listeners`);
    for (const revision of [1, 2, 3]) {
      const saved = await Promise.all(
        rivals.map(({ lanes }, n) => lanes.save({ revision, text: `${n}`, ordered: [] })),
      );
      t.expect(saved.filter(Boolean)).toHaveLength(1);
      t.expect((await rivals[0]!.lanes.read()).record?.text).toBe(`${saved.indexOf(true)}`);
    }
  });

  it('tells of a saved record before it hands out a later message', async (t) => {
    const name = uniqueName();
    const [member, other] = await Promise.all([join(t, name), connectTo(t, name)]);
    for (let revision = 1; revision <= 10; revision++) {
      const received = member.receive(1).then(() => member.states.at(-1)?.record?.revision);
      await other.save(revision);
      await other.send('after');
      t.expect(await received).toBe(revision);
    }
  });

  it('lists a member until it closes or goes silent', async (t) => {
    const name = uniqueName();
    const members = await Promise.all([1, 2, 3].map(() => join(t, name, { 'session.timeout.ms': 4000 })));
    await Promise.all(members.map(({ consumer }, n) => consumer.member!.announce(`${n}`)));
    await until(async () => (await members[0]!.lanes.read()).members.length === 3);
    await members[1]!.connection.close();
    t.expect((await members[0]!.lanes.read()).members).not.toContain('1');
    members[2]!.crash();
    await until(() => members[0]!.states.at(-1)!.members.join() === '0');
  });

  it('repeats only the unfinished messages, however many finished after them', async (t) => {
    const name = uniqueName();
    const first = await join(t, name);
    await Promise.all(Array.from({ length: 12_000 }, (_, n) => first.send(`${n}`.padEnd(200))));
    for (let n = 0; n < 12_000; n += 100)
      for (const message of await first.receive(100))
        if (![3, 11_000].includes(+textOf(message))) void message.ack();
    await until(async () => (await first.connection.depth!(name)).waiting === 2);
    first.crash();
    const second = await join(t, name);
    await second.send('12000');
    const messages = await second.receive(3);
    t.expect(texts(messages).map(Number)).toEqual([3, 11_000, 12_000]);
    t.expect(messages[0]!.attempt).toBe(2);
  });

  it('hands a released message out again, in its place', async (t) => {
    const member = await join(t, uniqueName());
    for (const text of 'abcd') await member.send(text);
    const [a, b, c] = await member.receive(3);
    await Promise.all([c!.release!(), a!.release!(), b!.ack()]);
    t.expect(texts(await member.receive(3))).toEqual(['a', 'c', 'd']);
  });

  it('reads on through the gaps that transactions leave', async (t) => {
    const name = uniqueName();
    await write(
      server,
      ['a', 'b', 'c', 'd'].map((value) => ({ topic: name, value })),
      { inTransactions: true },
    );
    const first = await join(t, name);
    for (const message of await first.receive(4)) if (textOf(message) !== 'b') await message.ack();
    await first.connection.close();
    const second = await join(t, name);
    await write(server, [{ topic: name, value: 'e' }]);
    t.expect(texts(await second.receive(2))).toEqual(['b', 'e']);
  });

  it.for([{}, { 'group.protocol': 'consumer' }, { 'partition.assignment.strategy': 'roundrobin' }])(
    'gives a lane the events of the times when it was ordered, and what is added: %j',
    async (driver, t) => {
      const name = uniqueName();
      const member = await join(t, name, driver);
      const seen: IncomingMessage[] = [];
      async function pass(text: string) {
        await member.send(text);
        seen.push(...(await member.receive(1)));
        await seen.at(-1)!.ack();
        await until(async () => (await member.connection.depth!(name)).waiting === 0);
      }
      await pass('before');
      await member.save(1, 'ledger');
      await pass('first time');
      await member.save(2);
      await pass('between');
      t.expect(await member.lanes.depth('ledger')).toEqual({ waiting: 1 });
      const lane = member.open('ledger');
      const taken = await lane.take(1);
      await member.save(3, 'ledger');
      await pass('second time');
      taken.push(...(await lane.take(1)));
      await member.lanes.add('ledger', laneMessage('added', 'key'));
      taken.push(...(await lane.takeNow()));
      t.expect(taken.map((one) => [textOf(one), one.note])).toEqual([
        ['first time', undefined],
        ['second time', undefined],
        ['added', 'a note'],
      ]);
      t.expect(seen.map(({ copiedTo }) => copiedTo)).toEqual([[], ['ledger'], [], ['ledger']]);
      for (const message of taken) await message.ack();
      await until(async () => (await member.lanes.depth('ledger')).waiting === 0);
      t.expect(member.problems).toEqual([]);
    },
  );

  it("begins an ordered lane at the group's backlog", async (t) => {
    const member = await join(t, uniqueName());
    await member.send('backlog');
    await member.save(1, 'ledger');
    await member.send('new');
    t.expect(texts(await member.open('ledger').take(2))).toEqual(['backlog', 'new']);
  });

  it('keeps a key with one member, in both parts of a lane, and moves it only when its message is back', async (t) => {
    const name = uniqueName();
    const [first, second] = await Promise.all([join(t, name), join(t, name)]);
    await first.save(1, 'ledger');
    const mine = first.open('ledger');
    await Promise.all(
      KEYS.flatMap((key) => [first.send(key, key), first.lanes.add('ledger', laneMessage(key, key))]),
    );
    await mine.take(2 * KEYS.length);
    const theirs = second.open('ledger');
    await until(() => first.recalled.length > 0);
    t.expect(await theirs.takeNow()).toEqual([]);
    const moved = texts(first.recalled).toSorted();
    t.expect(moved).toEqual([...new Set(moved)].flatMap((key) => [key, key]));
    for (const message of first.recalled) await message.release!();
    const taken = await theirs.take(moved.length);
    t.expect(texts(taken).toSorted()).toEqual(moved);
    t.expect(new Set(taken.map(({ attempt }) => attempt))).toEqual(new Set([1]));
  });

  it('gives the connection up if an ordered message is still out when a rebalance can wait no longer', async (t) => {
    const name = uniqueName();
    const driver = { 'max.poll.interval.ms': 6000 };
    const [first, second] = await Promise.all([join(t, name, driver), join(t, name, driver)]);
    await first.save(1, 'ledger');
    await Promise.all(KEYS.map((key) => first.send(key, key)));
    await first.open('ledger').take(16);
    second.open('ledger');
    await until(() => first.problems.length > 0);
    t.expect(first.problems).toMatchObject([{ message: t.expect.stringContaining('took partitions away') }]);
  });

  it("deletes a lane's finished messages, and empties a lane that is removed", async (t) => {
    const name = uniqueName();
    const member = await join(t, name);
    await member.save(1, 'mail');
    await member.send('followed');
    for (const text of 'abc') await member.lanes.add('mail', laneMessage(text, 'key'));
    const lane = member.open('mail');
    for (const message of await lane.take(4))
      await ('ab'.includes(textOf(message)) ? message.ack() : message.release!());
    await lane.reader.close();
    const places = [0, 1, 2, 3].map((partition) => ({
      topic: `${name}.lanes.${name}.mail`,
      partition,
      offset: { timestamp: -2 },
    }));
    await until(async () =>
      (await admin(server, 'listOffsets', places, {})).some(({ offset }: any) => offset === 2),
    );
    t.expect(await member.lanes.depth('mail')).toEqual({ waiting: 2 });
    await member.lanes.remove('mail');
    t.expect(await member.lanes.depth('mail')).toEqual({ waiting: 0 });
    await member.lanes.add('mail', laneMessage('d', 'key'));
    t.expect(texts(await member.open('mail').take(1))).toEqual(['d']);
    t.expect(member.problems).toEqual([]);
  });

  it('takes the longest names', async (t) => {
    const name = uniqueName().padEnd(117, 'x');
    await createTopic(server, name, 1);
    const member = await join(t, name);
    await member.lanes.add('l'.repeat(48), laneMessage('a'));
    t.expect(texts(await member.open('l'.repeat(48)).take(1))).toEqual(['a']);
    await member.connection.close();
    await (
      await connectTo(t, name)
    ).connection.deleteGroup!(name);
    await until(
      async () =>
        !(await admin(server, 'listTopics', {})).some((topic: string) => topic.startsWith(`${name}.`)),
    );
  });
}
