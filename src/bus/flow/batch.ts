import type { Hold, Job, Ticket } from '../../engine/job.js';
import { NOTHING, type Ending } from '../../engine/outcome.js';
import type { Wait } from '../../engine/slots/lending.js';
import type { Bundle, Delivery } from '../listening/delivery.js';
import { Holds, weightier } from '../listening/holds.js';

/** A value with its ticket. */
export interface Item {
  readonly value: unknown;
  readonly ticket: Ticket | undefined;
}

/** What a batch or a buffer was made of. */
export interface Contents {
  /** The array that was emitted. */
  readonly values: unknown;
  readonly items: readonly Item[];
  /** Emits a value again, from where that array came out. */
  resend(value: unknown, ticket: Ticket): void;
}

/**
 * The ticket of a value that several events lie behind. It holds each of theirs once, however many values come of
 * it, and gives them its ending when the last of those has ended. Its maker must release it.
 */
export class Batch implements Bundle {
  readonly holders = new Set<Job | Bundle>();
  /** The first of its events that can be brought again speaks for all. */
  private readonly speaker: Ticket | undefined;
  readonly offer: Ticket['offer'];
  private open = 1;
  private ending = NOTHING;
  private holds: Holds | undefined = undefined;
  private handlerDeferred = false;
  /** Set for an item of a batch that failed, which goes on alone. */
  readonly resumes: boolean = false;
  /** Called before its parts are released. */
  onEnded: ((ending: Ending) => void) | undefined = undefined;

  constructor(
    readonly parts: readonly Ticket[],
    readonly contents?: Contents,
  ) {
    for (const part of parts) (part as Delivery).retain(this);
    const speaker = (this.speaker = parts.find((part) => part.offer));
    this.offer = speaker?.offer?.bind(speaker);
  }

  /** Only the value that filled the batch is still waited for. */
  get wait(): Wait | undefined {
    return this.parts.at(-1)!.wait;
  }

  get arriving(): boolean {
    return this.parts.at(-1)!.arriving;
  }

  get admitted(): boolean {
    return this.resumes || this.parts.some((part) => part.admitted);
  }

  get alone(): boolean {
    return this.resumes || this.parts.some((part) => part.alone);
  }

  retain(holder?: Job | Bundle): void {
    this.open++;
    if (holder) this.holders.add(holder);
    this.review();
  }

  release(ending: Ending, holder?: Job | Bundle): void {
    this.ending = weightier(this.ending, ending);
    if (holder) this.holders.delete(holder);
    if ((holder as Job | undefined)?.running) this.wait?.hold.stoppedWaiting();
    this.open--;
    this.review();
    if (this.open > 0) return;
    this.onEnded?.(this.ending);
    for (const part of this.parts) (part as Delivery).release(this.ending, this);
  }

  hold(kind: Hold, change: 1 | -1): void {
    (this.holds ??= new Holds())[kind] += change;
    this.review();
  }

  defer(forGood?: boolean): void {
    for (const part of this.parts) part.defer(forGood);
  }

  deferHandler(): void {
    if (this.handlerDeferred) return;
    this.handlerDeferred = true;
    for (const part of this.parts) part.deferHandler();
  }

  holdsBack(job: Job, goOn: (job: Job) => void): boolean {
    return !!this.speaker && this.parts.some((part) => part.holdsBack?.(job, goOn));
  }

  met(operator: object, hasPassed: boolean): void {
    if (this.speaker) for (const part of this.parts) part.met?.(operator, hasPassed);
  }

  leads(step: object, key: unknown, as: Ticket = this): void {
    this.speaker?.leads?.(step, key, as);
  }

  private review(): void {
    const { holds } = this;
    const before = holds?.kind;
    const kind = holds && (holds.kind = holds.summary(this.open));
    if (kind === before) return;
    for (const part of this.parts) {
      if (kind) part.hold(kind, 1);
      if (before) part.hold(before, -1);
    }
  }
}

/** Calls `use` with the ticket that stands for all of these, which is undefined if there is none. */
export function withTickets(
  tickets: readonly (Ticket | undefined)[],
  contents: Contents | undefined,
  use: (ticket: Ticket | undefined) => void,
): void {
  const parts = tickets.filter((ticket) => !!ticket);
  if (parts.length <= (contents ? 0 : 1)) return use(parts[0]);
  const batch = new Batch(parts, contents);
  use(batch);
  batch.release(NOTHING);
}
