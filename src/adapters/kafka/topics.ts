import { setTimeout as delay } from 'node:timers/promises';
import { REQUEST_TIMEOUT_MS } from './client.js';
import { promised, type Client, type Metadata } from './driver.js';

export const retryTopic = (topic: string, group: string): string => `${topic}.retries.${group}`;
export const retryGroup = (group: string): string => `${group}.retries`;
export const deadLetterTopic = (topic: string, group: string): string => `${topic}.dead-letters.${group}`;

export class MissingTopicError extends Error {
  constructor(topic: string) {
    super(`the topic '${topic}' does not exist, or the user may not describe it`);
  }
}

/** 0 if there is no such topic. */
export async function partitionsOf(client: Client, topic: string): Promise<number> {
  const { topics } = await promised<Metadata>((done) =>
    client.getMetadata({ topic, allTopics: false, timeout: REQUEST_TIMEOUT_MS }, done),
  );
  return topics.find(({ name }) => name === topic)?.partitions.length ?? 0;
}

/** A broker may create a topic because it was asked for it, which takes a moment. */
export async function findTopic(client: Client, topic: string): Promise<number> {
  for (let waitMs = 100; ; waitMs *= 2) {
    const count = await partitionsOf(client, topic);
    if (count > 0) return count;
    if (waitMs > 400) throw new MissingTopicError(topic);
    await delay(waitMs);
  }
}
