import { randomUUID } from 'node:crypto';
import type { DeadLetterStore, StoredLetter } from '../../broker/adapter.js';
import { Code, except, type KafkaMessage } from './driver.js';
import { Lazy } from './lazy.js';
import { TooLargeError, type Writer } from './producer.js';
import type { Cluster, Span } from './cluster.js';
import type { Reader } from './reader.js';
import { readRecord, writeHeaders, type Marks } from './record.js';
import { deadLetterTopic, type Queue } from './topics.js';

/** All are in one partition, to keep their order. */
const partition = 0;
const MIN_PART_BYTES = 1024;

/** The driver reads an empty value as none, so a letter with an empty body is told apart by its headers. */
const isTombstone = ({ value, headers }: KafkaMessage): boolean => !value && !headers?.length;

/** The keys of the letters that have not been removed. */
export async function liveLetters(reader: Reader, span: Span): Promise<Set<string>> {
  const keys = new Set<string>();
  for await (const message of reader.scan(span)) {
    if (isTombstone(message)) keys.delete(identityOf(message));
    else if (!readRecord(message).marks['part-of']) keys.add(identityOf(message));
  }
  return keys;
}

const identityOf = ({ key }: KafkaMessage): string => String(key ?? null);

/**
 * A group's dead letters are a topic of their own. A record cannot be deleted, so a letter is removed by a
 * tombstone with its key, which suits a compacted topic.
 */
export function deadLetterStore(
  main: Queue,
  writer: Writer,
  cluster: Lazy<Cluster>,
  openReader: () => Promise<Reader>,
): DeadLetterStore {
  const topic = deadLetterTopic(main);
  // One that the broker made on demand would delete its letters when they grow old.
  // If the user may not create it, the write says what is wrong.
  const created = new Lazy(async () => {
    const plan = { like: main.topic, config: { 'cleanup.policy': 'compact' }, count: 1 };
    await (await cluster.get()).ensure(topic, plan).catch(except(Code.topicDenied, Code.policyViolation));
  });
  const write = (
    key: string,
    body: Uint8Array,
    headers: StoredLetter['headers'],
    marks: Marks,
  ): Promise<unknown> =>
    writer.write({ topic, partition, key, value: Buffer.from(body), headers: writeHeaders(headers, marks) });
  const erase = (key: Buffer | string | null): Promise<unknown> =>
    writer.write({ topic, partition, key, value: null, headers: [] });

  /** Writes a body in parts that the topic takes, and resolves to their number. */
  async function writeParts(id: string, body: Uint8Array): Promise<number> {
    let count = 0;
    for (let from = 0, size = Math.ceil(body.length / 2); from < body.length;) {
      try {
        await write(`${id}/${count}`, body.subarray(from, from + size), {}, { 'part-of': id });
        from += size;
        count++;
      } catch (error) {
        if (!(error instanceof TooLargeError) || size <= MIN_PART_BYTES) throw error;
        size = Math.ceil(size / 2);
      }
    }
    return count;
  }

  return {
    async add({ body, key, headers, note }) {
      const id = randomUUID();
      await created.get();
      try {
        await write(id, body, headers, { note, key });
      } catch (error) {
        if (!(error instanceof TooLargeError)) throw error;
        await write(id, new Uint8Array(), headers, { note, key, parts: String(await writeParts(id, body)) });
      }
    },

    async *read() {
      const [span] = await (await cluster.get()).spans(topic);
      if (!span) return;
      const reader = await openReader();
      try {
        const live = await liveLetters(reader, span);
        const parts = new Map<string, Uint8Array>();
        for await (const message of reader.scan(span)) {
          const id = identityOf(message);
          const { body, headers, marks } = readRecord(message);
          if (live.has(marks['part-of'] ?? '')) parts.set(id, body);
          if (!live.has(id) || isTombstone(message)) continue;
          const partKeys = [...parts.keys()].filter((key) => key.startsWith(`${id}/`));
          yield {
            body: marks.parts ? Buffer.concat(partKeys.map((key) => parts.get(key)!)) : body,
            key: marks.key,
            headers,
            note: marks.note ?? '',
            remove: () => Promise.all([message.key ?? null, ...partKeys].map(erase)),
          };
          for (const key of partKeys) parts.delete(key);
        }
      } finally {
        await reader.close();
      }
    },
  };
}
