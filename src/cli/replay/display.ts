import type { ServiceCall } from '../../apps/index.js';
import type { BusStats } from '../../bus/index.js';
import { counted, formatCount } from '../counts.js';
import { formatServiceCall, formatTime } from '../log-line.js';
import { showValue } from '../show-value.js';
import { printable, printError } from '../terminal.js';
import { ProgressLine } from './progress-line.js';
import type { RecordedEvent } from './recording.js';

const REDRAW_MS = 100;
const MAX_BAD_LINES_SHOWN = 100;
const MAX_FAILURES_SHOWN = 5;

/** What a replay tells while it runs: what an app does, and on standard error its progress and problems. */
export class Display {
  events = 0;
  badLines = 0;
  strayErrors = 0;
  /** Unset for a module that cannot make any. */
  serviceCalls: number | undefined;
  timeZone = 'UTC';
  #time: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #failures = new Map<string, number>();
  readonly #progress = process.stderr.isTTY ? new ProgressLine(process.stderr, process.stdout) : undefined;

  /** A large history takes a while to read and sort, and no timer fires meanwhile. */
  showReading(): void {
    this.#progress?.show('Reading the recording');
  }

  showProgress(stats: () => BusStats): void {
    const draw = (): void => {
      const { inFlight, backlog } = stats();
      const time = this.#time === undefined ? '' : `, up to ${new Date(this.#time).toISOString()}`;
      this.#progress?.show(
        `${counted(this.events, 'event')}${time}; ${inFlight} running, backlog ${formatCount(backlog)}`,
      );
    };
    if (this.#progress) this.#timer = setInterval(draw, REDRAW_MS).unref();
  }

  countEvent({ time }: RecordedEvent): void {
    this.events++;
    this.#time = time ?? this.#time;
  }

  print(line: string): void {
    process.stdout.write(`${line}\n`);
  }

  serviceCall(call: ServiceCall): void {
    this.serviceCalls = (this.serviceCalls ?? 0) + 1;
    this.request(call.time, 'call', formatServiceCall(call));
  }

  /** Something that the app asked of its home. */
  request(time: number, kind: string, text: string): void {
    this.print(`${formatTime(time, this.timeZone)}  ${kind.padEnd(5)}  ${printable(text)}`);
  }

  summary(startingStates: number): string {
    const parts = [counted(this.events, 'event')];
    if (startingStates > 0) parts.push(counted(startingStates, 'starting state'));
    if (this.serviceCalls !== undefined)
      parts.push(`${counted(this.serviceCalls, 'service call')} (not made)`);
    if (this.badLines > 0) parts.push(`${counted(this.badLines, 'bad line')} skipped`);
    return parts.join(', ');
  }

  say(message: string): void {
    printError(message);
  }

  badLine(message: string): void {
    if (++this.badLines <= MAX_BAD_LINES_SHOWN) this.say(message);
  }

  failure(listener: string, topic: string, error: unknown): void {
    const count = (this.#failures.get(listener) ?? 0) + 1;
    this.#failures.set(listener, count);
    if (count <= MAX_FAILURES_SHOWN) this.say(`'${listener}' failed on '${topic}': ${showValue(error)}`);
  }

  strayError(what: string, error: unknown): void {
    if (++this.strayErrors <= MAX_FAILURES_SHOWN) this.say(`${what} ${showValue(error)}`);
  }

  /** Takes the progress line away, and accounts for what was too much to show. */
  finish(): void {
    clearInterval(this.#timer);
    this.#progress?.clear();
    if (this.badLines > MAX_BAD_LINES_SHOWN) {
      this.say(`${formatCount(this.badLines - MAX_BAD_LINES_SHOWN)} more bad lines were skipped`);
    }
    if (this.strayErrors > MAX_FAILURES_SHOWN) {
      this.say(`${counted(this.strayErrors - MAX_FAILURES_SHOWN, 'more error')} went uncaught`);
    }
    for (const [listener, count] of this.#failures) {
      if (count > MAX_FAILURES_SHOWN)
        this.say(`'${listener}' failed ${formatCount(count - MAX_FAILURES_SHOWN)} more times`);
    }
  }
}
