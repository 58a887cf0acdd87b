import { PermanentError } from 'headgate';
import { batch, mode } from 'headgate/operators';
import { createOutbox } from 'headgate/postgres';
import { distinct } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { fakeBroker } from './fake-broker.js';
import { poolOn, range, signal, tablesOn, until, useServer, withPostgres } from './support.js';

const QUICK = { redeliveryDelayMs: 1, pollMs: 50 };

describe.skipIf(!withPostgres)('the relay of a bus with no transport', () => {
  const server = useServer();

  it('keeps a row until its deliveries are done', async () => {
    const { pool, outbox, relayTo, emptied } = await tablesOn(server.url, { source: 'shop' });
    const { bus } = relayTo();
    const [begun, open] = [signal<unknown>(), signal()];
    bus.on('a', () => {});
    bus.on('a', (event) => (begun.resolve(event), open));
    const id = await outbox.add(pool, 'a', 1, { extensions: { tenant: 't' } });
    expect(await begun).toMatchObject({ id, source: 'shop', data: 1, extensions: { tenant: 't' } });
    expect(await outbox.depth()).toMatchObject({ unacknowledged: 1 });
    open.resolve();
    await emptied();
  });

  it('retries a failure for that listener alone, keeps a dead letter, and replays it', async () => {
    const { pool, outbox, relayTo, emptied } = await tablesOn(server.url);
    const { bus } = relayTo({}, { ...QUICK, maxDeliveries: 3 });
    const runs = { healthy: 0, failing: 0, hopeless: 0 };
    bus.on('a', () => runs.healthy++, { name: 'healthy' });
    bus.on('a', () => ++runs.failing <= 3 && Promise.reject(new Error('down')), { name: 'failing' });
    bus.on('a', () => (runs.hopeless++, Promise.reject(new PermanentError('bad'))), { name: 'hopeless' });
    await outbox.add(pool, 'a', 1);
    await emptied();
    expect(runs).toEqual({ healthy: 1, failing: 3, hopeless: 1 });
    expect(await outbox.depth()).toMatchObject({ deadLetters: 2 });

    await outbox.deadLetters.replay({ listener: 'failing' });
    await emptied();
    expect(runs).toEqual({ healthy: 1, failing: 4, hopeless: 1 });
  });

  it('keeps a retry in the table, where the next process finds it', async () => {
    const { pool, outbox, relayTo, emptied } = await tablesOn(server.url);
    const first = relayTo({}, { redeliveryDelayMs: 3_600_000 });
    first.bus.on('a', () => Promise.reject(new Error('down')), { name: 'billing' });
    await outbox.add(pool, 'a', 1);
    await until(async () => (await outbox.depth()).retrying === 1);
    await first.bus.shutdown();

    const { bus } = relayTo();
    const ran: string[] = [];
    for (const name of ['billing', 'mailer']) bus.on('a', () => ran.push(name), { name });
    await emptied();
    expect(ran).toEqual(['billing']);
  });

  it('leaves its lanes to be warned of by a relay with a transport', async () => {
    const { pool, outbox, relayTo } = await tablesOn(server.url);
    const first = relayTo({}, { redeliveryDelayMs: 3_600_000 });
    first.bus.on('a', () => Promise.reject(new Error('down')), { name: 'billing' });
    await outbox.add(pool, 'a', 1);
    await until(async () => (await outbox.depth()).retrying === 1);
    await first.bus.shutdown();
    const { warnings } = relayTo({ transport: fakeBroker().transport() });
    await until(() => warnings.length > 0);
    expect(warnings).toMatchObject([{ code: 'outbox-lanes' }]);
  });

  it("shows each listener's lane, and takes the commands for a blocked line and an absent listener", async () => {
    const { outbox, addNumbers, relayTo, emptied } = await tablesOn(server.url);
    const { bus } = relayTo({}, { redeliveryDelayMs: 3_600_000 });
    const handled: number[] = [];
    const book = ({ data }) => (data === 0 ? Promise.reject(new Error('down')) : handled.push(data));
    bus.on('n', book, { name: 'ledger', mode: 'queued', key: ({ key }) => key });
    await addNumbers(3, () => 'k');
    await until(async () => (await outbox.depth()).listeners[0]?.blocked.length);
    expect(await outbox.unblock('ledger', { action: 'dead-letter' })).toBe(1);
    await emptied();
    expect(handled).toEqual([1, 2]);

    await bus.shutdown();
    relayTo().bus.on('n', () => {}, { name: 'mailer' });
    await addNumbers(2);
    const ledger = async () => (await outbox.depth()).listeners.find(({ name }) => name === 'ledger');
    await until(async () => (await ledger())?.waiting === 2);
    expect(await ledger()).toMatchObject({ state: 'absent' });
    await outbox.forgetListener('ledger');
    await emptied();
  });

  it('keeps the rows of a batch until it is handled', async () => {
    const { addNumbers, outbox, relayTo, emptied } = await tablesOn(server.url);
    const { bus } = relayTo({}, { prefetch: 2 });
    const sizes: number[] = [];
    bus
      .from('n')
      .pipe(batch({ size: 10, maxWaitMs: 3_600_000 }))
      .listen((events) => sizes.push(events.length));
    await addNumbers(9);
    await until(() => bus.stats().backlog === 9);
    expect(await outbox.depth()).toMatchObject({ waiting: 0, unacknowledged: 9 });
    await addNumbers(1);
    await emptied();
    expect(sizes).toEqual([10]);
  });

  it("keeps a key's order among three processes", async () => {
    const { addNumbers, relayTo, emptied } = await tablesOn(server.url);
    const seen: number[] = [];
    for (const _ of range(3)) {
      const handler = ({ data }) => new Promise(setImmediate).then(() => seen.push(data));
      relayTo({}, { prefetch: 7 }).bus.on('n', handler, { mode: 'queued', key: ({ data }) => data % 20 });
    }
    await addNumbers(400, (n) => `${n % 20}`);
    await emptied();
    const byKey = (a: number, b: number) => (a % 20) - (b % 20);
    expect(seen.sort(byKey)).toEqual(range(400).sort(byKey));
  });

  it('sets aside what `topics` names, until a listener comes', async () => {
    const { pool, outbox, relayTo, emptied } = await tablesOn(server.url);
    const { bus, warnings } = relayTo({}, { ...QUICK, topics: ['late'] });
    bus.on('other', () => {});
    await outbox.add(pool, 'late', 1);
    await until(() => warnings.length > 0);
    const handled = signal<unknown>();
    bus.on('late', ({ data }) => handled.resolve(data));
    expect(await handled).toBe(1);
    await emptied();
  });

  it.each(['stop', 'shutdown'])(
    'at %s, finishes the running handler and gives back the rest',
    async (how) => {
      const { addNumbers, outbox, relayTo } = await tablesOn(server.url);
      const { bus, relay } = relayTo();
      const [begun, open] = [signal(), signal()];
      bus.on('n', () => (begun.resolve(), open), { mode: 'queued' });
      await addNumbers(5);
      await begun;
      const stopped = how === 'stop' ? relay.stop() : bus.shutdown().then(relay.stop);
      open.resolve();
      await stopped;
      expect(bus.stats().outcomes.handled).toBe(1);
      expect(await outbox.depth()).toMatchObject({ waiting: 4, unacknowledged: 0, retrying: 0 });
    },
  );

  it('at stop, gives back a row that reaches a batch only afterwards', async () => {
    const { addNumbers, outbox, relayTo } = await tablesOn(server.url);
    const { bus, relay } = relayTo();
    const [begun, open] = [signal(), signal()];
    bus
      .from('n')
      .pipe(
        mode('queued', () => (begun.resolve(), open)),
        batch({ size: 10, maxWaitMs: 3_600_000 }),
      )
      .listen(() => {});
    await addNumbers(1);
    await begun;
    const stopped = relay.stop();
    open.resolve();
    await stopped;
    expect(await outbox.depth()).toMatchObject({ waiting: 1, unacknowledged: 0 });
  });

  it('loses nothing to a pipe or a throttle when a later relay brings back what stop gave up', async () => {
    const { addNumbers, outbox, relayTo, emptied } = await tablesOn(server.url);
    const { bus, relay } = relayTo();
    const [open, handled] = [signal(), [] as number[]];
    bus
      .from('n')
      .pipe(distinct(({ id }) => id))
      .listen(({ data }) => (handled.push(data), open), {
        concurrency: 1,
        throttleMs: 3_600_000,
        key: ({ id }) => id,
      });
    await addNumbers(5);
    await until(() => bus.stats().backlog === 5);
    const stopped = relay.stop();
    open.resolve();
    await stopped;
    outbox.relay(bus);
    await emptied();
    expect(handled).toEqual(range(5));
  });

  it('makes a dead letter of a row that keeps killing its process, and handles the others', async () => {
    const { pool, schema, quoted, addNumbers, outbox, relayTo, emptied } = await tablesOn(server.url);
    const handled = new Set();
    function startProcess() {
      let isDead = false;
      const connect = () => (isDead ? Promise.reject(new Error('dead')) : pool.connect());
      const own = createOutbox<Record<string, any>>(
        { connect, query: pool.query.bind(pool), totalCount: 0 },
        { schema },
      );
      relayTo({}, { ...QUICK, maxDeliveries: 2 }, own).bus.on('n', async ({ data }) => {
        if (data > 0) return handled.add(data);
        isDead = true;
        await pool.query(`SELECT pg_terminate_backend(pid, 50000) FROM ${quoted}.outbox_relays`);
        startProcess();
      });
    }
    startProcess();
    await addNumbers(5);
    await emptied();
    expect(handled.size).toBe(4);
    expect(await outbox.deadLetters.list()).toMatchObject([{ event: { data: 0 } }]);
  });

  it('waits for its tables, and gives each event one effect through a crash of the database', async () => {
    const { pool, quoted, inbox, relayTo } = await tablesOn(server.url);
    const outbox = createOutbox<Record<string, any>>(pool, { schema: 'late' });
    const { bus, warnings } = relayTo({}, { ...QUICK, maxDeliveries: 1000 }, outbox);
    await pool.query(`CREATE TABLE ${quoted}.effects (value integer)`);
    const [halfway, restarted] = [signal(), signal()];
    bus.on(
      'n',
      inbox.once('billing', async ({ data }, _, tx) => {
        await tx.query(`INSERT INTO ${quoted}.effects VALUES ($1)`, [data]);
        if (data === 50) await (halfway.resolve(), restarted);
      }),
      { concurrency: 4 },
    );
    await until(() => warnings.some(({ message }) => message.includes('call outbox.migrate()')));
    await outbox.migrate();
    await Promise.all(range(100).map((n) => outbox.add(pool, 'n', n)));

    await halfway;
    await server.restart();
    restarted.resolve();
    const fresh = poolOn(server.url);
    await until(async () => (await fresh.query('SELECT FROM late.outbox')).rowCount === 0);
    const { rows } = await fresh.query(`SELECT value FROM ${quoted}.effects ORDER BY 1`);
    expect(rows.map(({ value }) => value)).toEqual(range(100));
  });
});
