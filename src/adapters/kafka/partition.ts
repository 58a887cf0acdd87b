import type { IncomingMessage } from '../../broker/adapter.js';
import type { Commit, KafkaMessage, Place } from './driver.js';
import { Ledger } from './ledger.js';
import { readRecord } from './record.js';

/**
 * Kafka does not count deliveries, so the text beside a committed offset does. It is stored: a later
 * version must keep these meanings.
 */
interface History {
  /** How many members in a row have read from this offset on, and have not left in good order. */
  readonly readers: number;
  /** The counts of the messages that were run alone. */
  readonly suspects: readonly (readonly [id: string, count: number])[];
}

const isCount = (entry: unknown): entry is [string, number] =>
  Array.isArray(entry) && typeof entry[0] === 'string' && typeof entry[1] === 'number';

/** Another program may have committed any text. */
export function readHistory(text = ''): History {
  try {
    const { readers, suspects }: Record<string, unknown> = { ...(JSON.parse(text) as object) };
    return {
      readers: typeof readers === 'number' ? readers : 0,
      suspects: Array.isArray(suspects) ? suspects.filter(isCount) : [],
    };
  } catch {
    return { readers: 0, suspects: [] };
  }
}

/** One partition, for as long as this member has it. */
export class Partition {
  readonly ledger = new Ledger();
  /** Polled, and not yet handed out. */
  readonly arrived: (ReturnType<typeof readRecord> & { offset: number })[] = [];
  /** Handed out, and neither acknowledged nor released. */
  readonly out = new Set<IncomingMessage>();
  isPaused = false;
  /** It is being given up, so what still arrives is ignored. */
  isLeaving = false;
  /** The offset where this member began, and the earlier members that may have died of what lies before `until`. */
  start: { offset: number; until: number; deaths: number } | undefined;
  #committed: Commit | undefined;

  constructor(readonly place: Place) {}

  /** Nothing is handed out before the broker knows of this reader, since any message may kill it. */
  get isRecorded(): boolean {
    return this.#committed !== undefined;
  }

  /** Its next message was postponed, and must wait. */
  get isEarly(): boolean {
    return Number(this.arrived[0]?.marks.due) > Date.now();
  }

  add(message: KafkaMessage): void {
    if (!this.isLeaving) this.arrived.push(Object.assign(readRecord(message), { offset: message.offset }));
  }

  /** The next message, if it may run now. */
  take(): IncomingMessage | undefined {
    if (this.arrived.length === 0 || !this.isRecorded || this.isLeaving || this.isEarly) return undefined;
    const { body, key, headers, marks, offset } = this.arrived.shift()!;
    const finish = this.ledger.add(offset);
    const message: IncomingMessage = {
      body,
      key,
      headers,
      note: marks.note,
      onlyFor: marks.group,
      attempt: this.#deathsAt(offset) + 1,
      ack: () => (this.out.delete(message) ? finish() : undefined),
      release: () => void this.out.delete(message),
    };
    this.out.add(message);
    return message;
  }

  /** What there is to commit, if anything. Call `confirm` when the broker has it, and before asking again. */
  due(suspects: History['suspects']): { commit: Commit; confirm: () => void } | undefined {
    if (!this.start) return undefined;
    const progress = this.ledger.due();
    const offset = progress?.offset ?? this.#committed?.offset ?? this.start.offset;
    const deaths = this.#deathsAt(offset);
    const history: History = {
      readers: deaths + (this.isLeaving ? 0 : 1),
      suspects: deaths > 0 ? suspects : [],
    };
    const commit = { ...this.place, offset, metadata: JSON.stringify(history) };
    if (!progress && commit.metadata === this.#committed?.metadata) return undefined;
    return {
      commit,
      confirm: () => {
        progress?.confirm();
        this.#committed = commit;
      },
    };
  }

  #deathsAt(offset: number): number {
    return this.start && offset < this.start.until ? this.start.deaths : 0;
  }
}
