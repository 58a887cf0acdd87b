import type { IncomingMessage } from '../../broker/adapter.js';
import type { Changes } from './changes.js';
import { readFields } from './entry.js';
import type { TakenEntry } from './scripts/take.js';

const NO_LANES: readonly string[] = [];

/** An entry that is out with this member. The lane of the group's own queue has the empty name. */
export class StreamMessage implements IncomingMessage {
  body: Uint8Array;
  headers: IncomingMessage['headers'] = undefined;
  note: string | undefined = undefined;
  onlyFor: string | undefined = undefined;
  attempt = 1;
  behind = NO_LANES;
  readonly #changes: Changes;
  readonly #lane: string;
  readonly #id: string;

  constructor(changes: Changes, lane: string, id: string, body: Uint8Array) {
    this.#changes = changes;
    this.#lane = lane;
    this.#id = id;
    this.body = body;
  }

  static of(changes: Changes, lane: string, id: string, entry: TakenEntry): StreamMessage {
    if (!Array.isArray(entry)) return new StreamMessage(changes, lane, id, entry);
    const [fields, attempt, behind, newerNote] = entry;
    const { body, headers, note, onlyFor } = readFields(fields);
    const rest = {
      headers,
      note: newerNote?.toString() ?? note,
      onlyFor,
      attempt,
      behind: behind.map(String),
    };
    return Object.assign(new StreamMessage(changes, lane, id, body), rest);
  }

  ack(): Promise<unknown> {
    return this.#changes.ack(this.#lane, this.#id);
  }

  release(): Promise<unknown> {
    return this.#changes.release(this.#lane, this.#id);
  }

  annotate(note: string): Promise<unknown> {
    return this.#changes.annotate(this.#lane, this.#id, note);
  }
}
