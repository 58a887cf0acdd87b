// The adapter's scripts, without a bus, against a model in which a queue is one array.
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { it, type TestContext } from 'vitest';
import { connect } from '../../../src/adapters/redis/connection.js';
import { encode } from '../../../src/broker/wire/codec.js';
import { uniqueName, until, type Server } from '../support.js';

/** Some begin like another, or like what the scripts put after a key. */
const KEYS = [undefined, 'a', 'a wait ', 'a1', '', '-', 'é\n\0😀'];
const QUEUE = '';
const LANE = 'ledger';

async function join(t: TestContext, url: string, stream: string) {
  const stop = new AbortController();
  t.onTestFinished(() => stop.abort());
  const config = {
    Redis,
    url,
    stream,
    replicas: 0,
    driver: {},
    claimIdleMs: 600_000,
    formerNames: new Set(),
  };
  const connection = await connect(config as any, { signal: stop.signal, lost() {}, warn() {} });
  const consumer = await connection.consume('g', 100, { changed() {}, recall() {} });
  return {
    connection,
    member: consumer.member!,
    lanes: connection.lanes!('g'),
    // Unlike `receive`, a reader does not wait.
    take: (lane: string, max: number, except: string[] = []) =>
      consumer.member!.open(lane, () => {}).take(max, new Set(except)),
    leave: () => connection.close().then(() => stop.abort()),
  };
}

const bodyOf = (n: number, key: string | undefined) => JSON.stringify({ n, partitionkey: key, data: 1 });
const numberOf = ({ body }: { body: Uint8Array }) => JSON.parse(Buffer.from(body).toString()).n;

const steps = fc.array(
  fc.record({
    action: fc.constantFrom(
      ...'send send send add add hold take take take take ack ack release annotate leave order'.split(' '),
    ),
    who: fc.nat(2),
    key: fc.constantFrom(...KEYS),
    lane: fc.constantFrom(QUEUE, LANE),
    n: fc.nat(4),
  }),
  { minLength: 40, maxLength: 120 },
);

export function queueTests(server: Server, admin: () => Redis, numRuns: number, seed: () => number) {
  it('hands out what a plain list would, whatever three members do', async (t) => {
    const property = fc.asyncProperty(steps, async (all) => {
      const name = uniqueName();
      const members = await Promise.all([0, 1, 2].map(() => join(t, server.url, name)));
      let entries: any[] = [];
      let isOrdered = false;

      function expected(who: number, lane: string, max: number, except: string[]) {
        const queue = entries.filter((entry) => entry.lane === lane);
        const others = queue.filter(({ holder }) => holder !== undefined && holder !== who);
        const closed = lane === QUEUE && !isOrdered ? [] : [...except, ...others.map(({ key }) => key)];
        const isOpen = ({ key }) => key === undefined || !closed.includes(key);
        return queue.filter((entry) => entry.holder === undefined && isOpen(entry)).slice(0, max);
      }
      const isHeldByOther = (who: number, lane: string, key: unknown) =>
        entries.some((entry) => entry.lane === lane && entry.key === key && (entry.holder ?? who) !== who);

      for (const [id, { action, who, key, lane, n }] of all.entries()) {
        const { connection, member, lanes, take, leave } = members[who]!;
        const mine = entries.filter(({ holder }) => holder === who);
        const chosen = mine[n % mine.length];
        const stored = { body: Buffer.from(bodyOf(id, key)), note: 'first', line: key };
        if (action === 'send') {
          await connection.send({ body: bodyOf(id, key), key });
          entries.push({ id, key, lane: QUEUE, attempt: 0 });
        } else if (action === 'add') {
          await lanes.add(LANE, stored);
          entries.push({ id, key, lane: LANE, attempt: 0, note: 'first' });
        } else if (action === 'hold' && !isHeldByOther(who, LANE, key)) {
          const message = await member.hold!(LANE, stored);
          entries.push({ id, key, lane: LANE, attempt: 1, note: 'first', holder: who, message });
        } else if (action === 'take') {
          const except = lane === LANE && key !== undefined && n > 2 ? [key] : [];
          const wanted = expected(who, lane, n + 1, except);
          const got = await take(lane, n + 1, except);
          const isBehind = ({ key }) =>
            lane === QUEUE &&
            isOrdered &&
            key !== undefined &&
            entries.some((e) => e.lane === LANE && e.key === key);
          t.expect(got.map((m) => [numberOf(m), m.attempt, m.note, m.behind])).toEqual(
            wanted.map((entry) => [entry.id, ++entry.attempt, entry.note, isBehind(entry) ? [LANE] : []]),
          );
          wanted.forEach((entry, index) => Object.assign(entry, { holder: who, message: got[index] }));
        } else if (action === 'ack' && chosen) {
          await chosen.message.ack();
          entries = entries.filter((entry) => entry !== chosen);
        } else if (action === 'release' && chosen) {
          await chosen.message.release();
          Object.assign(chosen, { holder: undefined, attempt: chosen.attempt - 1 });
        } else if (action === 'annotate' && chosen?.lane === LANE) {
          await chosen.message.annotate((chosen.note = `note ${id}`));
        } else if (action === 'leave') {
          await leave();
          for (const entry of mine) entry.holder = undefined;
          members[who] = await join(t, server.url, name);
        } else if (action === 'order') {
          // A key that two members have out from before would have no one owner.
          if (
            entries.some(
              (e) => e.holder !== undefined && e.key !== undefined && isHeldByOther(e.holder, e.lane, e.key),
            )
          )
            continue;
          t.expect(await lanes.save({ revision: 1, text: 'text', ordered: [LANE] })).toBe(!isOrdered);
          isOrdered = true;
        }
      }

      const [last, ...others] = members;
      for (const lane of [QUEUE, LANE]) {
        const queue = entries.filter((entry) => entry.lane === lane);
        const waiting = queue.filter(({ holder }) => holder === undefined).length;
        const depth = await (lane === QUEUE ? last!.connection.depth!('g') : last!.lanes.depth(lane));
        t.expect({ waiting, ...depth }).toMatchObject({ waiting, unacknowledged: queue.length - waiting });
      }
      for (const other of others) await other.leave();
      const rest = [...(await last!.take(QUEUE, 1000)), ...(await last!.take(LANE, 1000))];
      rest.push(...entries.filter(({ holder }) => holder === 0).map(({ message }) => message));
      t.expect(rest).toHaveLength(entries.length);
      await Promise.all(rest.map(async (message) => message.ack()));
      t.expect(await admin().keys(`${name}:*.*`)).toEqual([]);
      await last!.leave();
    });
    await fc.assert(property, { numRuns, seed: seed(), endOnFailure: true });
  });

  it('finds the key of an event, whoever wrote it', async (t) => {
    const name = uniqueName();
    const [first, second] = await Promise.all([0, 1].map(() => join(t, server.url, name)));
    await first!.lanes.save({ revision: 1, text: '', ordered: [LANE] });
    const key = 'é😀';
    const codec = { source: 'shop', maxEventBytes: 1000 };
    const keyed = [
      ['event', JSON.stringify({ partitionkey: key, data: '😀'.slice(0, 1) })],
      ['event', JSON.stringify({ id: '1', data: { partitionkey: 'other', data: 1 }, partitionkey: key })],
      ['event', '\uFEFF {\n "partitionkey" : "\\u00e9\\ud83d\\ude00"\n}'],
      ['event', encode({ id: '1', topic: 'n', time: 0, key, data: 1 }, codec)],
      ['event', encode({ id: '","partitionkey":"\\', topic: 'n', time: 0, key, data: undefined }, codec)],
      ['event', 'bytes', 'ce_specversion', '1.0', 'CE-PartitionKey', key],
    ];
    const free = [
      ['event', JSON.stringify({ id: '1', data: { partitionkey: key, data: 1 } })],
      ['event', `not JSON, "partitionkey":"${key}"`],
      ['colour', 'red'],
    ];
    for (const fields of [keyed[0]!, ...keyed, ...free]) await admin().xadd(name, '*', ...fields);
    t.expect(await first!.take(QUEUE, 1)).toHaveLength(1);
    t.expect(await second!.take(QUEUE, 100)).toHaveLength(free.length);
    t.expect(await first!.take(QUEUE, 100)).toHaveLength(keyed.length);
  });

  it('hands out what was just given back before the later messages of its key', async (t) => {
    const { lanes, take } = await join(t, server.url, uniqueName());
    for (const n of [1, 2]) await lanes.add(LANE, { body: Buffer.from(bodyOf(n, 'a')), note: '', line: 'a' });
    void (await take(LANE, 1))[0]!.release!();
    t.expect((await take(LANE, 2)).map(numberOf)).toEqual([1, 2]);
  });

  it('goes on after the server has forgotten its scripts', async (t) => {
    const { lanes, take } = await join(t, server.url, uniqueName());
    for (const n of [1, 2]) {
      await lanes.add(LANE, { body: Buffer.from(bodyOf(n, 'a')), note: '', line: 'a' });
      t.expect((await take(LANE, 2)).map(numberOf)).toEqual([n]);
      await admin().script('FLUSH');
    }
  });

  it('lets a member whose lease ran out change nothing', async (t) => {
    const name = uniqueName();
    const silent = await join(t, server.url, name);
    await silent.lanes.add(LANE, { body: Buffer.from('{"n":1}'), note: '', line: 'a' });
    const [message] = await silent.take(LANE, 1);
    const members = `${name}:members:g`;
    const [itsName] = await admin().zrange(members, '0', '0');
    const heir = await join(t, server.url, name);
    // It may renew its lease before the heir has noticed.
    await until(async () => (await admin().zadd(members, 'XX', 'INCR', -1e9, itsName!)) === null);

    await t.expect(silent.take(LANE, 1)).rejects.toThrow('no longer lists this process');
    const late = [
      message!.ack(),
      silent.lanes.add(LANE, { body: Buffer.from('{"n":2}'), note: '', line: 'a' }),
    ];
    for (const change of late) await t.expect(change).rejects.toThrow('no longer lists this process');
    t.expect((await heir.take(LANE, 10)).map((m) => [numberOf(m), m.attempt])).toEqual([[1, 2]]);
  });
}
