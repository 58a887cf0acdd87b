import type { LaneMessage } from '../../broker/adapter.js';
import { writeFields } from './entry.js';
import type { Argument, Group } from './group.js';
import { APPLY, type ApplyReply } from './scripts/apply.js';

/** A batch takes no more once it is this large, so that no script keeps the server busy for long. */
const MAX_CHANGES = 1000;
const MAX_BYTES = 262_144;

interface Batch {
  readonly args: Argument[];
  readonly applied: Promise<ApplyReply>;
  changes: number;
  bytes: number;
  holds: number;
  /** The lane of the latest change, if that is an acknowledgement. The next of that lane joins it. */
  acking: string | undefined;
}

/**
 * Sends one connection's changes to messages, in the order of the calls. Those of one tick go together, and so do
 * those that are made while a batch is under way. Once a batch has failed, no later one is sent.
 */
export class Changes {
  /** Told of each batch that was applied. */
  onApplied: ((reply: ApplyReply) => void) | undefined;
  /** Settles when every release so far has been applied. */
  released: Promise<unknown> | undefined;
  readonly #group: Group;
  #open: Batch | undefined;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(group: Group) {
    this.#group = group;
  }

  /** Settles when every change so far has been applied. */
  get applied(): Promise<unknown> {
    return this.#latest;
  }

  ack(lane: string, id: string): Promise<unknown> {
    const batch = this.#batch();
    const { args } = batch;
    if (batch.acking === lane) args[args.length - 1] = `${args.at(-1) as string} ${id}`;
    else args.push('ack', lane, 1, id);
    batch.acking = lane;
    return batch.applied;
  }

  release(lane: string, id: string): Promise<unknown> {
    return (this.released = this.#push('release', lane, [id]).applied);
  }

  annotate(lane: string, id: string, note: string): Promise<unknown> {
    return this.#push('annotate', lane, [id, note]).applied;
  }

  add(lane: string, message: LaneMessage): Promise<unknown> {
    return this.#store('add', lane, message).applied;
  }

  /** Resolves to the id of the new entry. */
  async hold(lane: string, message: LaneMessage): Promise<string> {
    const batch = this.#store('hold', lane, message);
    const index = batch.holds++;
    const [ids] = await batch.applied;
    return ids[index]!.toString();
  }

  /** A line gets a mark in front, since an empty argument means none. */
  #store(change: string, lane: string, message: LaneMessage): Batch {
    return this.#push(change, lane, [
      message.line === undefined ? '' : `=${message.line}`,
      ...writeFields(message),
    ]);
  }

  #push(change: string, lane: string, args: (string | Buffer)[]): Batch {
    const batch = this.#batch();
    batch.args.push(change, lane, args.length, ...args);
    for (const arg of args) batch.bytes += arg.length;
    batch.acking = undefined;
    return batch;
  }

  #batch(): Batch {
    let batch = this.#open;
    if (!batch || batch.changes >= MAX_CHANGES || batch.bytes >= MAX_BYTES) {
      const args: Argument[] = [];
      const applied = this.#send(args, this.#latest);
      this.#latest = applied;
      batch = this.#open = { args, applied, changes: 0, bytes: 0, holds: 0, acking: undefined };
    }
    batch.changes++;
    return batch;
  }

  async #send(args: Argument[], earlier: Promise<unknown>): Promise<ApplyReply> {
    try {
      await earlier;
      await new Promise((resolve) => process.nextTick(resolve));
    } finally {
      if (this.#open?.args === args) this.#open = undefined;
    }
    const reply = await this.#group.run<ApplyReply>(APPLY, args);
    this.onApplied?.(reply);
    return reply;
  }
}
