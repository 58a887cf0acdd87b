import type { Subscription } from 'rxjs';
import type { Failure } from '../../../bus/feed/types.js';
import { PermanentError } from '../../../engine/errors.js';
import { Alarm } from '../../../support/alarm.js';
import type { BrokerContext } from '../../context.js';
import type { RetryLimits } from '../../options.js';
import { describeEvent, describeListener } from '../../reporter.js';
import { areNamesakes } from '../../wire/note.js';
import type { Unblocking } from '../../wire/record.js';
import { blockingParts, keyText } from '../listeners/blocked-lines.js';
import type { LaneWriter } from '../lanes/lane-writer.js';
import type { LetterWriter } from './letter-writer.js';
import type { Part } from '../message.js';
import type { Recipients } from '../listeners/recipients.js';
import { retryDelay } from '../retry-rules.js';

const BLOCKED_WARNING_MS = 30_000;

/** A batch is taken apart at this failure. */
const SPLIT_AT = 2;

const partsOf = ({ handovers }: Failure<Part>): Part[] => handovers.map(({ tag }) => tag);

interface Peers {
  readonly writer: LaneWriter;
  readonly letters: LetterWriter;
  readonly recipients: Recipients;
}

/**
 * Decides what follows a failure: another try, a batch taken apart, or a dead letter. Until then the value
 * stays where it failed, in the bus, and its message stays unacknowledged.
 */
export class Retries {
  readonly #context: BrokerContext;
  readonly #peers: Peers;
  readonly #pauses = new Map<Failure<Part>, Subscription>();
  /** An operator gave these up while their retry was running. */
  readonly #doomed = new WeakSet<Part>();
  readonly #blockedAlarm: Alarm;
  /** The latest command that has been obeyed, or that was given before this process joined. */
  #serial: number | undefined;

  constructor(context: BrokerContext, peers: Peers) {
    this.#context = context;
    this.#peers = peers;
    this.#blockedAlarm = new Alarm(context.clock, () => this.#warnOfBlockedLines());
  }

  /** It is called from within the bus, which must not be called back at once. */
  failed(failure: Failure<Part>): void {
    const parts = partsOf(failure);
    for (const part of parts) {
      part.failures = Math.max(part.failures, part.earlierFailures + failure.count);
      part.failed = { failure, since: part.failed?.since ?? this.#context.scheduler.now() };
    }
    this.#peers.recipients.statusChanged();
    void Promise.resolve().then(() => this.#decide(failure, parts));
  }

  /** Stops the timer of a failure, if it has one. */
  endPause(failure: Failure<Part>): void {
    this.#pauses.get(failure)?.unsubscribe();
    if (this.#pauses.delete(failure)) this.#context.stats.pausing--;
    if (this.#pauses.size === 0) this.#blockedAlarm.clear();
  }

  /** A part that had failed has ended. */
  ended(): void {
    this.#peers.recipients.statusChanged();
  }

  /** Whether the part would get another try after one more failure, with this error. */
  allowsAnother(part: Part, error: unknown): boolean {
    return retryDelay(part.failures + 1, error, this.#limitsOf(part)) !== undefined;
  }

  /** Carries out the commands that are new in the group's record. */
  obey(commands: readonly Unblocking[], serial: number): void {
    const since = this.#serial ?? serial;
    this.#serial = serial;
    for (const command of commands.filter((given) => given.serial > since)) {
      for (const recipient of this.#peers.recipients.values()) {
        if (!areNamesakes(recipient, command)) continue;
        for (const part of blockingParts(recipient)) {
          if (command.key === undefined || command.key === keyText(part)) this.#unblock(part, command.action);
        }
      }
    }
  }

  close(): void {
    for (const failure of this.#pauses.keys()) this.endPause(failure);
  }

  #limitsOf({ message, recipient }: Part): RetryLimits {
    const { settings } = this.#context;
    const limits = message.membership.lanes ? settings : settings.withoutLanes;
    return { ...limits, maxDeliveries: recipient.fed.options.maxDeliveries ?? limits.maxDeliveries };
  }

  #decide(failure: Failure<Part>, parts: Part[]): void {
    if (!failure.isKept) return;
    const { clock, scheduler, stats } = this.#context;
    const limits = this.#limitsOf(parts[0]!);
    const failures =
      failure.count + parts.reduce((least, part) => Math.min(least, part.earlierFailures), Infinity);
    const delayMs = retryDelay(failures, failure.error, limits, clock);
    const isDoomed = parts.some((part) => this.#doomed.has(part));
    if (isDoomed || (delayMs === undefined && !failure.canSplit)) return void this.#bury(failure);

    stats.redelivered++;
    for (const part of parts) this.#keepSafe(part);
    if (!failure.isKept) return;
    const splits = failure.canSplit && (delayMs === undefined || failure.count >= SPLIT_AT);
    if (splits && failure.error instanceof PermanentError) return failure.split();
    const resume = (): void => (splits ? failure.split() : failure.retry());
    this.#pauses.set(failure, scheduler.schedule(resume, delayMs ?? limits.redeliveryDelayMs));
    stats.pausing++;
    failure.sleep();
    if (failure.blocksLine)
      this.#blockedAlarm.ringBy(clock.now() + Math.max(0, this.#untilWarning(parts[0]!)));
  }

  /** Stores the count of failures where the broker allows. A part whose message is going back goes with it. */
  #keepSafe(part: Part): void {
    const { message, recipient } = part;
    if (message.state === 'leaving' || (message.state === 'lost' && !recipient.fed.isFlow))
      part.handover.withdraw('waiting');
    if (message.state === 'lost') return;
    if (part.isHome) this.#peers.writer.annotate(part);
    else this.#peers.writer.hold(part);
  }

  async #bury(failure: Failure<Part>): Promise<void> {
    const parts = partsOf(failure);
    const attempts = (part: Part): number => part.earlierFailures + failure.count;
    const stored = await Promise.all(
      parts.map((part) =>
        this.#peers.letters.buryPart(part, failure.error, attempts(part), () => failure.sleep()),
      ),
    );
    if (stored.every(Boolean)) failure.giveUp();
    else for (const { handover } of parts) handover.withdraw('waiting');
  }

  #unblock(part: Part, action: Unblocking['action']): void {
    const { failure } = part.failed!;
    if (action === 'dead-letter') this.#doomed.add(part);
    if (!this.#pauses.has(failure)) return;
    this.endPause(failure);
    if (action === 'retry') failure.retry();
    else void this.#bury(failure);
  }

  #untilWarning({ failed }: Part): number {
    return failed!.since + BLOCKED_WARNING_MS - this.#context.scheduler.now();
  }

  #warnOfBlockedLines(): void {
    const { report, clock } = this.#context;
    for (const recipient of this.#peers.recipients.values()) {
      const parts = blockingParts(recipient);
      const [oldest] = parts;
      if (!oldest) continue;
      const left = this.#untilWarning(oldest);
      if (left > 0) {
        this.#blockedAlarm.ringBy(clock.now() + left);
        continue;
      }
      const key = keyText(oldest);
      report.onceAMinute(
        'line-blocked',
        `${describeEvent(oldest.message.event)} has failed ${oldest.failures} times, and blocks the line of ` +
          `${describeListener(recipient)}${key === undefined ? '' : ` for the key ${JSON.stringify(key)}`}. ` +
          `Blocked lines: ${parts.length}. To retry it now, or to give it up, run: headgate group unblock`,
      );
    }
  }
}
