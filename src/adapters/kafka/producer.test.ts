import { EventEmitter } from 'node:events';
import { expect, it } from 'vitest';
import { Writer } from './producer.js';

/** A writer whose driver reports only when it is told to. The topic has two partitions. */
async function scriptedWriter() {
  const sent: { value: string; ticket: number }[] = [];
  let report: (error: unknown, place: object) => void;
  class Producer extends EventEmitter {
    constructor(properties: any) {
      super();
      report = properties.dr_cb;
    }
    connect = (_options: unknown, done: any) => done(null);
    getMetadata = (_options: unknown, done: any) =>
      done(null, { topics: [{ name: 't', partitions: [0, 1] }] });
    setPollInBackground() {}
    produce = (...args: any[]) => sent.push({ value: String(args[2]), ticket: args[5] });
  }
  const writer = new Writer(
    { kafka: { Producer } as any, shared: {}, topic: 't', maxEventBytes: 1000, sendTimeoutMs: 1000 },
    { signal: new AbortController().signal, lost() {}, warn() {} },
  );
  await writer.open();
  return {
    /** The first letter of a value is its key. */
    write: (value: string) =>
      writer.write({ topic: 't', key: value[0]!, value: Buffer.from(value), headers: [] }),
    sent: () => new Promise(setImmediate).then(() => sent.map(({ value }) => value).join(' ')),
    report: (index: number, partition: number, offset: number, error: unknown = null) =>
      report(error, { topic: 't', partition, offset, opaque: sent[index]!.ticket }),
  };
}

it("sends a record again that the driver only takes for stored, ahead of its key's later ones", async () => {
  const { write, sent, report } = await scriptedWriter();
  const [first] = ['a1', 'b1', 'a2', 'a3'].map(write);
  expect(await sent()).toBe('a1 b1');
  report(0, 0, -1001);
  report(1, 0, 0);
  expect(await sent()).toBe('a1 b1 a1');
  report(2, 0, 1);
  void write('a4');
  expect(await sent()).toBe('a1 b1 a1 a2 a3 a4');
  expect(await first).toMatchObject({ offset: 1 });
});

it("repeats a key's later records with one that the broker may have had", async () => {
  const { write, sent, report } = await scriptedWriter();
  const firsts = ['a0', 'b0'].map(write);
  await sent();
  report(0, 0, 0);
  report(1, 1, 0);
  await Promise.all(firsts);
  const written = ['a1', 'a2', 'c1', 'a3'].map(write);
  await sent();
  report(2, 0, -1001);
  report(3, 0, -1001);
  void write('a4');
  await sent();
  report(4, 0, 3);
  report(5, 0, 4);
  expect(await sent()).toBe('a0 b0 a1 a2 c1 a3 a1 a2 a3 a4');
  for (const index of [6, 7, 8]) report(index, 0, index - 1);
  expect((await Promise.all(written)).map(({ offset }) => offset)).toEqual([5, 6, 3, 7]);
});

it("lets a key's next record go alone if its first has failed", async () => {
  const { write, sent, report } = await scriptedWriter();
  const [first] = ['a1', 'a2', 'a3'].map(write);
  await sent();
  report(0, 0, -1001, { code: -192, message: 'timed out' });
  await expect(first).rejects.toThrow('timed out');
  expect(await sent()).toBe('a1 a2');
});

it('makes no record wait once every partition has stored one', async () => {
  const { write, sent, report } = await scriptedWriter();
  const written = ['a1', 'b1'].map(write);
  await sent();
  report(0, 0, 0);
  report(1, 1, 0);
  await Promise.all(written);
  for (const value of ['c1', 'c2']) void write(value);
  expect(await sent()).toBe('a1 b1 c1 c2');
});
