import { Bell } from '../amqp/bell.js';
import { laneSource } from '../topology.js';
import type { Membership } from './membership.js';
import type { Fetched, Reader } from './reader.js';

/** It is the same in every process, so that a sorter takes all that the last one gave back, in order. */
const PREFETCH = 200;

/**
 * Competing consumers cannot keep order. So while some lane is ordered, one member at a time reads the group's
 * queue. It copies each message to those lanes, each of which has one reader too, and to the queue `sorted`,
 * which all members share in place of the group's.
 *
 * Binding the lanes to the exchange would save a copy. But no message could then tell whether it was sent
 * before or after the binding, so a deploy would repeat events, and a backlog would not be in order.
 */
export class Sorter {
  readonly #member: Membership;
  readonly #reader: Reader;
  readonly #arrival = new Bell();
  #isClosed = false;

  constructor(member: Membership) {
    this.#member = member;
    this.#reader = member.read({
      source: 'events',
      mode: 'alone',
      prefetch: PREFETCH,
      ready: this.#arrival.ring,
    });
    this.#run().catch(member.group.context.lost);
  }

  /** It finishes the messages that it is copying, since the next sorter would copy them again. */
  close(): Promise<void> {
    this.#isClosed = true;
    this.#reader.close();
    this.#arrival.ring();
    return this.#reader.ended;
  }

  async #run(): Promise<void> {
    let hasBegun = false;
    while (!this.#isClosed) {
      const messages = this.#reader.take(PREFETCH / 2);
      if (messages.length === 0) {
        await this.#arrival.next();
        continue;
      }
      // A new version puts this sorter's places after those of the last.
      if (!hasBegun) hasBegun = await this.#member.log.update((state) => state);
      await this.#member.knowsEnough();
      await Promise.all(messages.flatMap((message) => this.#copy(message)));
      for (const message of messages) Promise.resolve(message.ack()).catch(this.#member.group.context.lost);
    }
  }

  #copy({ body, headers, note, onlyFor, attempt }: Fetched): Promise<void>[] {
    const { group, log } = this.#member;
    // A retry that an earlier release stored is for one listener, and a trial of the queues is for none.
    const lanes = note === undefined && onlyFor === undefined ? (log.state.record?.ordered ?? []) : [];
    // The last sorter may have copied it too, and then the lanes' readers must know that it is a repeat.
    const copy = { body, headers, place: group.nextPlace(log), returns: Math.min(attempt - 1, 1) };
    return [
      ...lanes.map((lane) => group.append(group.topology.queue(laneSource(lane)), copy)),
      group.append(group.topology.queue('sorted'), { body, headers, note, onlyFor, copiedTo: lanes }),
    ];
  }
}
