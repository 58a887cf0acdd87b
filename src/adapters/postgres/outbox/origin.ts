import type { BusEvent } from '../../../bus/events.js';
import { currentCause } from '../../../bus/internals.js';
import { correlate } from '../../../bus/publishing/correlation.js';
import { extensionName } from '../../../support/extension-name.js';

/** What the application has registered with OpenTelemetry. */
interface Registered {
  readonly context?: { active(): unknown };
  readonly propagation?: {
    inject(
      context: unknown,
      carrier: object,
      setter: { set(carrier: object, field: string, value: string): void },
    ): void;
  };
}

/** Every 1.x copy of `@opentelemetry/api` meets the others here, so the outbox needs no copy of its own. */
const OPENTELEMETRY = Symbol.for('opentelemetry.js.api.1');

/**
 * Notes where an event comes from, which the relay that sends it later cannot know: the active trace, and the
 * chain of the event that is being handled. What the caller gave is kept.
 */
export function noteOrigin(event: BusEvent): void {
  const { context, propagation } = (globalThis as { [OPENTELEMETRY]?: Registered })[OPENTELEMETRY] ?? {};
  const trace: Record<string, string> = {};
  if (context)
    propagation?.inject(context.active(), trace, {
      set: (_, field, value) => void (trace[extensionName(field)] = value),
    });
  // A trace's fields belong together, so a caller that gives one gives them all.
  if (event.extensions?.traceparent === undefined) event.extensions = { ...trace, ...event.extensions };

  const cause = currentCause();
  if (cause?.extensions?.correlationid) correlate(event, cause);
}
