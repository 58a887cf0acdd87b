import { BusWarning } from '../bus/errors.js';
import type { BusEvent } from '../bus/events.js';
import type { TransportHost } from '../bus/transport-link.js';

/** As JSON, because the text of a foreign message must not be able to forge a line in a log. */
export const describeEvent = (event: BusEvent | undefined): string =>
  event ? `${JSON.stringify(event.topic)} (${JSON.stringify(event.id)})` : 'A message';

export const describeListener = ({ app, name }: { app?: string | undefined; name: string }): string =>
  JSON.stringify(name) + (app === undefined ? '' : ` of the app ${JSON.stringify(app)}`);

type Host = Pick<TransportHost, 'scheduler' | 'warn'>;

/** Warns through the bus. A fault that persists is reported once a minute, not at every try. */
export class Reporter {
  readonly #host: Host;
  readonly #latest = new Map<string, { kind: string; time: number }>();

  constructor(host: Host) {
    this.#host = host;
  }

  always(code: string, message: string, cause?: unknown): void {
    this.#host.warn(new BusWarning(code, message, cause === undefined ? undefined : { cause }));
  }

  unlessRepeated(code: string, message: string): void {
    this.#unlessRecent(code, message, message);
  }

  /** For a fault whose message names one of many events. */
  onceAMinute(code: string, message: string): void {
    this.#unlessRecent(code, message, code);
  }

  #unlessRecent(code: string, message: string, kind: string): void {
    const time = this.#host.scheduler.now();
    const latest = this.#latest.get(code);
    if (latest?.kind === kind && time - latest.time < 60_000) return;
    this.#latest.set(code, { kind, time });
    this.always(code, message);
  }
}
