import type { GroupState, IncomingMessage } from 'headgate/transport';
import { describe, expect, it, onTestFinished } from 'vitest';
import { tableTransport } from '../../src/adapters/postgres/outbox/table-transport.js';
import { NEVER_POLL, range, tablesOn, until, useServer, withPostgres } from './support.js';

const textsOf = (messages: IncomingMessage[]) => messages.map(({ body }) => Buffer.from(body).toString());
const laneMessage = (text: string, line?: string) => ({ body: Buffer.from(text), note: '', line });

/** What the conformance suite cannot see: how the rows behave in great numbers, and when a relay has lost its place. */
describe.skipIf(!withPostgres)('the table as a broker', () => {
  const server = useServer();

  async function scene() {
    const tables = await tablesOn(server.url);
    const config = {
      pool: tables.pool,
      schemaName: tables.schema,
      isRelay: true,
      abandoned: new Set<string>(),
      ...NEVER_POLL,
    };
    async function join() {
      const life = new AbortController();
      onTestFinished(() => life.abort());
      const connection = await tableTransport(config).connect({ signal: life.signal, lost() {}, warn() {} });
      const states: GroupState[] = [];
      const consumer = await connection.consume('', 1, {
        recall() {},
        changed: (state) => states.push(state),
      });
      return { connection, consumer, member: consumer.member!, lanes: connection.lanes!(''), states };
    }
    const fill = (lane: string, key: string | null, count: number, body = 'n::text') =>
      tables.pool.query(
        `INSERT INTO ${tables.quoted}.outbox (lane, key, body) SELECT $1, $2, ${body} FROM generate_series(0, ${count - 1}) n`,
        [lane, key && JSON.stringify(key)],
      );
    return { ...tables, join, fill };
  }

  it('passes over a key that another relay has, however many of its rows wait', async () => {
    const { join, fill } = await scene();
    await fill('', 'hot', 3000);
    await fill('', 'cold', 2);
    await fill('', null, 1, "'free'");
    const [one, other] = [await join(), await join()];
    expect(textsOf(await one.consumer.receive(2))).toEqual(['0', '1']);
    expect((await other.consumer.receive(10)).map(({ key }) => key)).toEqual(['cold', 'cold', undefined]);
  });

  it('gives every line of a lane its turn, in order, behind one that is blocked', async () => {
    const { join, fill } = await scene();
    await fill('lane', 'blocked', 3000);
    for (const line of range(5)) await fill('lane', `${line}`, 4);
    const reader = (await join()).member.open('lane', () => {});
    const taken: IncomingMessage[] = [];
    for (const _ of range(5)) taken.push(...(await reader.take(3, new Set(['blocked']))));
    expect(new Set(taken.map(({ key }) => key)).size).toBe(5);
    taken.push(...(await reader.take(100, new Set(['blocked']))));
    for (const line of range(5))
      expect(textsOf(taken.filter(({ key }) => key === `${line}`))).toEqual(['0', '1', '2', '3']);
    expect(taken).toHaveLength(20);
  });

  it('fills a take from a lane, though that takes several claims of large rows', async () => {
    const { join, fill } = await scene();
    await fill('lane', null, 30, "repeat('x', 50000)");
    const reader = (await join()).member.open('lane', () => {});
    expect(await reader.take(25, new Set())).toHaveLength(25);
  });

  it('tells of a new record, and of the lanes that a key is behind, before it hands out a row', async () => {
    const { pool, quoted, join } = await scene();
    const { connection, consumer, lanes, member, states } = await join();
    await lanes.add('a', laneMessage('earlier', 'k'));
    await member.hold!('b', laneMessage('earlier', 'k'));
    await lanes.add('c', laneMessage('earlier', 'other'));
    await member.announce('here');
    // No notice tells of this one.
    await pool.query(`UPDATE ${quoted}.outbox_group SET revision = 1, record = 'new', ordered = '{a,b,c}'`);
    await connection.send({ body: 'later', key: 'k' });
    expect(await consumer.receive(5)).toMatchObject([{ behind: ['a', 'b'] }]);
    expect(states.at(-1)).toEqual({
      record: { revision: 1, text: 'new', ordered: ['a', 'b', 'c'] },
      members: ['here'],
    });
  });

  it('wakes the readers of a lane by a notice', async () => {
    const { join } = await scene();
    const [one, other] = [await join(), await join()];
    let isReady = false;
    other.member.open('lane', () => (isReady = true));
    await other.member.announce('');
    await one.lanes.add('lane', laneMessage('a'));
    await until(() => isReady);
  });

  it('takes no copy from a relay that was taken for dead', async () => {
    const { pool, quoted, join } = await scene();
    const { lanes } = await join();
    await pool.query(`DELETE FROM ${quoted}.outbox_relays`);
    await expect(lanes.add('lane', laneMessage('late', 'k'))).rejects.toThrow('took this one for dead');
    expect(await lanes.depth('lane')).toEqual({ waiting: 0, unacknowledged: 0 });
  });
});
