import { randomBytes } from 'node:crypto';
import type { ConnectionContext } from '../../../broker/adapter.js';
import { Bell } from '../amqp/bell.js';
import type { Queues } from '../amqp/queues.js';
import { NackedError, UnroutableError } from '../amqp/sender.js';
import { watch } from '../amqp/socket.js';
import type { Source, Topology } from '../topology.js';

/** What a member has taken from a source. The broker counts none of it. */
export interface Taken {
  /** Fetched ahead. */
  readonly waiting: number;
  readonly unacknowledged: number;
  /** Whether the broker may still send it messages of the source while others get some too. */
  readonly shares: boolean;
}

type Notice =
  | { readonly type: 'saved'; readonly version: number }
  | { readonly type: 'count'; readonly source: Source; readonly from: string; readonly census: number }
  | { readonly type: 'counted'; readonly taken: Taken; readonly census: number };

/** A member that takes longer is left out of a count. */
const ANSWER_MS = 2000;

/** A connection's own queue, through which others reach it. That it has a consumer shows that it is alive. */
export class Inbox {
  readonly id = randomBytes(8).toString('hex');
  /** The latest version of the state that someone has said it must know. */
  mustKnow = 0;
  /** A member sets it, to answer a count. */
  count: (source: Source) => Taken = () => ({ waiting: 0, unacknowledged: 0, shares: false });

  readonly #queues: Queues;
  readonly #topology: Topology;
  readonly #answers = new Map<number, Taken[]>();
  readonly #answered = new Bell();
  #censuses = 0;

  constructor(queues: Queues, topology: Topology) {
    this.#queues = queues;
    this.#topology = topology;
  }

  async open(context: ConnectionContext): Promise<this> {
    const queue = this.#topology.inbox(this.id);
    await this.#queues.route(queue);
    const channel = watch(await this.#queues.openChannel(), context);
    await channel.consume(
      queue.name,
      (message) =>
        message
          ? void this.#read(message.content).catch(context.lost)
          : context.lost(new Error(`the broker cancelled the consumer of '${queue.name}'`)),
      { noAck: true },
    );
    return this;
  }

  /** Resolves to what each member that answers has taken. */
  async census(members: readonly string[], source: Source): Promise<Taken[]> {
    const census = ++this.#censuses;
    const answers: Taken[] = [];
    let expected = members.length;
    this.#answers.set(census, answers);
    for (const member of members) {
      if (member === this.id) {
        answers.push(this.count(source));
        continue;
      }
      // It is not awaited, since a broker that is short of memory confirms nothing.
      tell(this.#queues, this.#topology, member, { type: 'count', source, from: this.id, census })
        .then((isThere) => (expected -= isThere ? 0 : 1))
        .then(this.#answered.ring, () => {});
    }
    await this.#answered.until(() => answers.length >= expected, ANSWER_MS);
    this.#answers.delete(census);
    return answers;
  }

  async #read(body: Buffer): Promise<void> {
    const notice = JSON.parse(body.toString()) as Notice;
    if (notice.type === 'saved') this.mustKnow = Math.max(this.mustKnow, notice.version);
    else if (notice.type === 'counted') {
      this.#answers.get(notice.census)?.push(notice.taken);
      this.#answered.ring();
    } else if (notice.type === 'count') {
      const { source, from, census } = notice;
      await tell(this.#queues, this.#topology, from, { type: 'counted', taken: this.count(source), census });
    }
  }
}

/** Resolves when the notice is on its way to that member, or to false if the member is gone. */
export async function tell(queues: Queues, topology: Topology, to: string, notice: Notice): Promise<boolean> {
  try {
    await queues.post(
      topology.inbox(to),
      { body: Buffer.from(JSON.stringify(notice)) },
      { persistent: false },
    );
    return true;
  } catch (error) {
    if (error instanceof UnroutableError || error instanceof NackedError) return false;
    throw error;
  }
}
