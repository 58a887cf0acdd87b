import { createHash } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { REQUEST_TIMEOUT_MS } from './client.js';
import { Code, except, promised, type Client, type Metadata } from './driver.js';

const MAX_TOPIC_LENGTH = 249;

/** The lane name of the log of known listeners. No real lane has an underscore. */
export const LISTENERS = '_listeners';

/** A topic, and the consumer group that keeps its offsets. */
export interface Queue {
  readonly topic: string;
  readonly group: string;
}

export const deadLetterTopic = ({ topic, group }: Queue): string => `${topic}.dead-letters.${group}`;

/** Where earlier releases kept a group's retries. */
export const oldRetriesOf = ({ topic, group }: Queue): Queue => ({
  topic: `${topic}.retries.${group}`,
  group: `${group}.retries`,
});

/** How the names of a group's lanes begin, so that one prefixed ACL covers the topics and one the groups. */
export const lanePrefixOf = ({ topic, group }: Queue): Queue => ({
  topic: `${topic}.lanes.${group}.`,
  group: `${group}.lanes.`,
});

export function laneOf(main: Queue, lane: string): Queue {
  const { topic, group } = lanePrefixOf(main);
  const room = MAX_TOPIC_LENGTH - topic.length;
  const name = lane.length <= room ? lane : createHash('sha256').update(lane).digest('hex').slice(0, room);
  return { topic: topic + name, group: group + name };
}

export class MissingTopicError extends Error {
  constructor(topic: string) {
    super(`the topic '${topic}' does not exist, or the user may not describe it`);
  }
}

/** 0 if there is no such topic. */
async function partitionsOf(client: Client, topic: string): Promise<number> {
  const { topics } = await promised<Metadata>((done) =>
    client.getMetadata({ topic, allTopics: false, timeout: REQUEST_TIMEOUT_MS }, done),
  );
  return topics.find(({ name }) => name === topic)?.partitions.length ?? 0;
}

/** A broker may create a topic because it was asked for it. Meanwhile it answers as it does for a missing one. */
export async function findTopic(client: Client, topic: string, patienceMs: number): Promise<number> {
  for (const deadline = performance.now() + patienceMs; ; await delay(100)) {
    const isLastLook = performance.now() > deadline;
    const count = await partitionsOf(client, topic).catch(isLastLook ? undefined : except(Code.timedOut));
    if (count) return count;
    if (isLastLook) throw new MissingTopicError(topic);
  }
}
