import type * as FastCheck from 'fast-check';
import { anyCase, variantsOf } from './cases.js';
import { checkCheckOptions, type CheckDeliveryOptions } from './check-options.js';
import { DeliveryCheckError, Runaway } from './errors.js';
import { runTrial, type Failure } from './trial.js';

/** The event map that a union of `{ topic, data }` implies. */
export type EventsOf<Item extends { topic: string; data: unknown }> = {
  [One in Item as One['topic']]: One['data'];
};

const MAX_TIMELINE_LINES = 120;
const MAX_DATA_LENGTH = 80;

/**
 * Tests your handlers under many interleavings and slot limits. Each run publishes generated events
 * concurrently, checks the five promises, and then runs your check. It rejects with a
 * `DeliveryCheckError` that shows the smallest failing run. It needs the package fast-check.
 *
 * The bus's event map is inferred from `events`. If handlers use other topics too, give it: `checkDelivery<Events>`.
 *
 * @example
 * await checkDelivery({
 *   events: fc.array(fc.record({ topic: fc.constant('deposit'), data: fc.nat() })),
 *   setup(bus, { step }) {
 *     let balance = 0;
 *     bus.on('deposit', async (e) => { const read = balance; await step(); balance = read + e.data; });
 *     return (events) => assert.equal(balance, sum(events)); // fails, until the listener is `queued`
 *   },
 * });
 */
export function checkDelivery<Item extends { topic: string; data: unknown }>(
  options: CheckDeliveryOptions<EventsOf<Item>, Item>,
): Promise<void>;
export function checkDelivery<Events extends object>(options: CheckDeliveryOptions<Events>): Promise<void>;
export async function checkDelivery(given: object): Promise<void> {
  const options = given as CheckDeliveryOptions;
  checkCheckOptions(options);
  const fc = await loadFastCheck();
  const global = fc.readConfigureGlobal();
  const { runs = global.numRuns ?? 200, seed = global.seed ?? Math.floor(Math.random() * 2 ** 31) } = options;
  const stringify = (value: unknown): string => fc.stringify(value).replaceAll('__proto__:null,', '');
  const brief = (data: unknown): string => {
    const text = stringify(data);
    return text.length > MAX_DATA_LENGTH ? `${text.slice(0, MAX_DATA_LENGTH)}...` : text;
  };

  // Shrinking moves only to cases that fail, so the latest failure is the smallest.
  let smallest: Failure | undefined;
  const property = fc.asyncProperty(anyCase(fc, options), async (plan) => {
    // Each smaller case would run to the cut-off too, and the test would time out before its report.
    if (smallest?.violation instanceof Runaway) return true;
    for (const variant of variantsOf(plan, smallest?.plan)) {
      const failure = await runTrial(options, variant, brief);
      if (!failure) continue;
      // `fc.pre` discards a case, here as in any property.
      if (fc.PreconditionFailure.isFailure(failure.violation.cause)) throw failure.violation.cause;
      smallest = failure;
      return false;
    }
    return true;
  });
  try {
    await fc.assert(property, { seed, numRuns: runs });
  } catch (error) {
    if (!smallest) throw error;
  }
  if (smallest) throw explain(smallest, seed, stringify);
}

async function loadFastCheck(): Promise<typeof FastCheck> {
  try {
    return await import('fast-check');
  } catch (cause) {
    throw new Error('checkDelivery needs fast-check 4 or 5: npm install --save-dev fast-check', { cause });
  }
}

function explain(
  { plan: { slots, events }, violation, timeline }: Failure,
  seed: number,
  stringify: (value: unknown) => string,
): DeliveryCheckError {
  const half = MAX_TIMELINE_LINES / 2;
  const omitted = timeline.length - MAX_TIMELINE_LINES;
  const shown =
    omitted > 0
      ? [...timeline.slice(0, half), `... ${omitted} more lines`, ...timeline.slice(-half)]
      : timeline;
  const message = [
    violation.message.trimEnd(),
    '',
    `seed: ${seed}`,
    `slots: ${slots}`,
    `events: ${stringify(events)}`,
    'timeline:',
    ...shown.map((line) => `  ${line}`),
  ].join('\n');
  return new DeliveryCheckError(
    message,
    { seed, slots, events, timeline },
    'cause' in violation ? { cause: violation.cause } : {},
  );
}
