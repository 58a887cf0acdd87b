import type { IncomingMessage } from '../../../broker/adapter.js';
import { List } from '../../../support/list.js';
import { readBookmark, writeBookmark, type Bookmark } from '../bookmark.js';
import { Offset, type Commit, type KafkaMessage, type Place } from '../driver.js';
import { firstFrom, type Ranges } from '../ranges.js';
import { readRecord } from '../record.js';
import { Ledger } from './ledger.js';

/** From this many unwanted offsets on, a seek is quicker than reading through them. */
const SEEK_FROM = 5000;

export interface PartitionOwner {
  /** The offsets that are for this reader. Later ones may be added. */
  readonly share: (place: Place) => Ranges;
  readonly copiedTo?: ((place: Place, offset: number) => string[]) | undefined;
  /** A message was acknowledged or released. */
  readonly settled: (isFinished: boolean) => void;
}

/** A message that was read, and is not finished. */
interface Entry {
  readonly record: KafkaMessage;
  readonly finish: () => void;
}

/** One partition, for as long as this member has it. */
export class Partition {
  /** Handed out, and neither acknowledged nor released. */
  readonly out = new Set<IncomingMessage>();
  /** What the broker had when this member got the partition. */
  readonly bookmark: Bookmark;
  isPaused = false;
  /** It is being given up, so what still arrives is ignored. */
  isLeaving = false;
  /** The offset after the last record that has arrived. */
  position: number;
  /** The messages before this offset were sent before the group's record was last checked. */
  checkedUntil = 0;
  readonly #owner: PartitionOwner;
  readonly #ledger: Ledger;
  /** Polled, and not yet read. */
  readonly #arrived = new List<KafkaMessage>();
  /** Released, with the oldest last. */
  readonly #returned: Entry[] = [];
  /** Once a message has come: the members before this one may have died of any that lies before this offset. */
  #suspectUntil: number | undefined;
  #committed: Commit | undefined;

  constructor(
    readonly place: Place,
    commit: Commit | undefined,
    owner: PartitionOwner,
  ) {
    this.#owner = owner;
    this.bookmark = readBookmark(commit);
    this.#ledger = new Ledger(this.bookmark.unfinished);
    const wanted = this.#wantedFrom(0);
    this.position = wanted === Infinity ? (commit?.offset ?? 0) : wanted;
  }

  /** Where fetching begins. */
  get start(): Required<Place> {
    return { ...this.place, offset: this.position || Offset.oldest };
  }

  /** How many messages wait here to be handed out. */
  get buffered(): number {
    return this.isLeaving || this.isPastShare ? 0 : this.#arrived.size + this.#returned.length;
  }

  /** What has arrived is not for this reader, unless its share grows. */
  get isPastShare(): boolean {
    const next = this.#arrived.first?.value;
    return next !== undefined && this.#wantedFrom(next.offset) === Infinity;
  }

  get wantsMore(): boolean {
    return this.#wantedFrom(this.position) !== Infinity;
  }

  /** Nothing is handed out before the broker knows of this reader, since any message may kill it. */
  get needsRecording(): boolean {
    return this.#suspectUntil !== undefined && this.#committed === undefined && !this.isLeaving;
  }

  get hasMessage(): boolean {
    if (this.#committed === undefined || this.isLeaving) return false;
    return this.#returned.length > 0 || this.#nextWanted() !== undefined;
  }

  add(record: KafkaMessage): void {
    this.position = record.offset + 1;
    if (!this.isLeaving) this.#arrived.push(record);
  }

  /**
   * Drops what has arrived and is not wanted. Returns the offset to seek to, if the next wanted one is far ahead.
   * @param span How many messages a member may finish past its commits.
   */
  sift(span: number, findEnd: () => number): number | undefined {
    const hadAny = this.#arrived.size > 0;
    const next = this.#nextWanted();
    if (next && this.#suspectUntil === undefined) {
      this.#ledger.skipTo(next.offset);
      const furthest = this.#ledger.unread.at(-1)![0];
      this.#suspectUntil = Math.max(next.offset + 1, Math.min(furthest + span, findEnd()));
    }
    if (!hadAny || this.#arrived.size > 0) return undefined;
    const wanted = this.#wantedFrom(this.position);
    return wanted !== Infinity && wanted - this.position >= SEEK_FROM ? wanted : undefined;
  }

  /** The next message, if it may run now. */
  take(): IncomingMessage | undefined {
    if (!this.hasMessage) return undefined;
    const entry = this.#returned.pop() ?? this.#read(this.#arrived.shift()!);
    const { offset } = entry.record;
    const { body, key, headers, marks } = readRecord(entry.record);
    const message: IncomingMessage = {
      body,
      key,
      headers,
      note: marks.note,
      onlyFor: marks.group,
      copiedTo: this.#owner.copiedTo?.(this.place, offset),
      attempt: this.#deathsAt(offset) + 1,
      ack: () => {
        if (!this.out.delete(message)) return;
        entry.finish();
        this.#owner.settled(true);
      },
      release: () => {
        if (!this.out.delete(message)) return;
        const returned = this.#returned;
        returned.splice(returned.findLastIndex(({ record }) => record.offset > offset) + 1, 0, entry);
        this.#owner.settled(false);
      },
    };
    this.out.add(message);
    return message;
  }

  /** What there is to commit, if anything. */
  due(suspects: Bookmark['suspects']): Commit | undefined {
    if (this.#suspectUntil === undefined) return undefined;
    const { unfinished } = this.#ledger;
    const deaths = this.#deathsAt(unfinished[0]![0]);
    const readers = deaths + (this.isLeaving ? 0 : 1);
    const commit = {
      ...this.place,
      ...writeBookmark({ unfinished, readers, suspects: deaths > 0 ? suspects : [] }),
    };
    const isNew = commit.offset !== this.#committed?.offset || commit.metadata !== this.#committed.metadata;
    return isNew ? commit : undefined;
  }

  /** The broker has this commit. */
  confirm(commit: Commit): void {
    this.#committed = commit;
  }

  #read(record: KafkaMessage): Entry {
    return { record, finish: this.#ledger.open(record.offset) };
  }

  /** Drops the records before the first that is wanted, and returns that one. */
  #nextWanted(): KafkaMessage | undefined {
    for (let next; (next = this.#arrived.first?.value); this.#arrived.shift()) {
      const wanted = this.#wantedFrom(next.offset);
      if (wanted === next.offset) return next;
      if (wanted === Infinity) break;
      this.#ledger.skipTo(wanted);
    }
    return undefined;
  }

  /** The first offset from this one on that is both unread and in the reader's share, or else Infinity. */
  #wantedFrom(offset: number): number {
    const share = this.#owner.share(this.place);
    for (;;) {
      const wanted = firstFrom(share, firstFrom(this.#ledger.unread, offset));
      if (wanted === offset) return wanted;
      offset = wanted;
    }
  }

  #deathsAt(offset: number): number {
    return offset < (this.#suspectUntil ?? 0) ? this.bookmark.readers : 0;
  }
}
