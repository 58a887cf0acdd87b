import { describe, expect, it } from 'vitest';
import { createTransport } from '../create-transport.js';
import { readLetter, writeLetter } from '../wire/letter.js';
import type { StoredLetter, StoredMessage } from '../adapter.js';

const asIs = (text: string) => text;

function letter(id: string, type: string, name?: string, source = 'shop') {
  const body = new TextEncoder().encode(JSON.stringify({ specversion: '1.0', id, source, type }));
  const listener = name === undefined ? undefined : { name, index: 0 };
  return writeLetter({ body }, { error: `${name ?? 'old'}: no`, listener, attempts: 1, time: 1 }, asIs);
}

function storeOf(...initial: StoredLetter[]) {
  const letters = new Set(initial);
  const replayed: StoredMessage[] = [];
  async function* read() {
    for (const stored of letters) yield { ...stored, remove: () => void letters.delete(stored) };
  }
  const connection: any = {
    deadLetters: () => ({ read }),
    lanes: () => ({
      read: async () => ({ members: [] }),
      save: async () => true,
      add: async (_lane: string, message: StoredMessage) => replayed.push(message),
    }),
    close: async () => {},
  };
  const { deadLetters } = createTransport(
    { name: 'A list', connect: async () => connection },
    { group: 'g' },
  );
  const ids = async (options = {}) => (await deadLetters.list(options)).map(({ id }) => id).join();
  return { deadLetters, replayed, ids };
}

describe('dead letters', () => {
  it('are counted, paged and filtered', async () => {
    const { deadLetters, ids } = storeOf(
      letter('1', 'order.placed', 'bill'),
      letter('2', 'order.paid', 'mail'),
      letter('3', 'order', 'bill'),
      letter('4', 'order.paid'),
    );
    expect(await ids({ offset: 1, limit: 2 })).toBe('2,3');
    expect(await ids({ topic: 'order' })).toBe('3');
    expect(await ids({ topic: 'order.*', offset: 1 })).toBe('2,4');
    expect(await ids({ topic: 'order.*', listener: 'bill' })).toBe('1');
    expect([await deadLetters.count(), await deadLetters.count({ listener: 'bill' })]).toEqual([4, 2]);

    await expect(deadLetters.discard({ topic: undefined })).rejects.toThrow('ids is required');
    expect(await deadLetters.discard({ ids: [] })).toEqual([]);
    expect(await deadLetters.discard({ listener: 'bill' })).toEqual(['1', '3']);
  });

  it("keep another producer's event with the same id", async () => {
    const { deadLetters, ids } = storeOf(
      letter('0', 't', 'bill'),
      ...['shop', 'till', 'web'].map((source) => letter('1', 't', 'bill', source)),
    );
    await expect(deadLetters.discard({ ids: ['0', '1'] })).rejects.toThrow('sources ["shop","till","web"]');
    await expect(deadLetters.replay({ ids: ['1'] })).rejects.toThrow(RangeError);
    expect(await ids()).toBe('0,1,1,1');

    await deadLetters.discard({ ids: ['1'], source: 'till' });
    const { letterId } = (await deadLetters.list({ source: 'web' }))[0]!;
    expect(await deadLetters.discard({ ids: [letterId] })).toEqual([letterId]);
    expect(await deadLetters.list({ ids: ['1'] })).toMatchObject([{ event: { source: 'shop' } }]);
  });

  it('are replayed to the listener that failed, unless all are asked for', async () => {
    const { deadLetters, replayed } = storeOf(letter('1', 't', 'bill'), letter('1', 't', 'mail'));
    await deadLetters.replay({ listener: 'mail' });
    await deadLetters.replay({ ids: ['1'], allListeners: true });
    expect(replayed.map(({ note }) => JSON.parse(note).listener)).toEqual([
      { name: 'mail', index: 0 },
      undefined,
    ]);
  });
});

describe('a letter', () => {
  const of = (cause: unknown, error = 'no') =>
    writeLetter({ body: new Uint8Array() }, { error, cause, attempts: 1, time: 1 }, (text) =>
      text.replaceAll('s3cret', '***'),
    );

  it('keeps the stack and the causes, without passwords', () => {
    const inner = new AggregateError([new TypeError('as s3cret'), 'plain'], 'both');
    const stored = of(new Error('outer s3cret', { cause: inner }));
    expect(readLetter(stored)).toMatchObject({
      stack: expect.stringMatching(/^Error: outer \*\*\*\n.*dead-letters\.test/),
      causes: [expect.stringContaining('both'), expect.stringContaining('TypeError: as ***\n'), 'plain'],
    });
    expect(stored.note).not.toContain('s3cret');
  });

  it('has a note of at most 16 KB, whatever was thrown', () => {
    const text = '\0'.repeat(50_000);
    const endless = (): object => ({
      message: text,
      stack: text,
      get cause() {
        return endless();
      },
      get errors() {
        throw new Error('no');
      },
    });
    expect(new TextEncoder().encode(of(endless(), text).note).length).toBeLessThanOrEqual(16_000);
  });
});
