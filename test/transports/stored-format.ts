import { it } from 'vitest';
import { busOn, uniqueName, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

/** Writes to the broker as docs/reference/brokers.md lays it out, with the driver alone. */
export interface RawWriter {
  event(name: string, body: Buffer, headers?: Record<string, string>): Promise<unknown>;
  replayed(name: string, group: string, body: Buffer): Promise<unknown>;
  deadLetter(name: string, group: string, body: Buffer, note: string): Promise<unknown>;
}

// What release 0.1 stored. Add to these, and never change them.
const event = (id: string) =>
  Buffer.from(
    `{"specversion":"1.0","id":"${id}","source":"headgate","type":"order.placed",` +
      '"time":"2026-01-02T03:04:05.678Z","datacontenttype":"application/json","partitionkey":"A-1","data":7}',
  );
const NOTE = '{"version":1,"id":"1x2y3z","error":"bill: declined","attempts":5,"time":1767323045999}';

export function storedFormatTest(server: Server, write: RawWriter) {
  it('reads the events, replays and dead letters that release 0.1 stored', async (t) => {
    const name = uniqueName();
    const [mine, other] = [`mine-${name}`, `other-${name}`];
    const member = busOn(t, transportFor(server.url, name, { group: mine }));
    await member.bus.start();
    await write.replayed(name, other, event('for-other'));
    await write.replayed(name, mine, event('for-mine'));
    await write.event(name, event('for-all'));
    await write.deadLetter(name, mine, event('dead'), NOTE);

    const stored = (id: string) => ({
      id,
      topic: 'order.placed',
      time: 1767323045678,
      data: 7,
      key: 'A-1',
      source: 'headgate',
      datacontenttype: 'application/json',
    });
    await until(() => member.events.at(-1)?.id === 'for-all');
    t.expect(member.events).toEqual([stored('for-mine'), stored('for-all')]);
    t.expect(await member.transport.deadLetters.list()).toMatchObject([
      { event: stored('dead'), key: 'A-1', error: 'bill: declined', attempts: 5, time: 1767323045999 },
    ]);
  });
}
