import type * as FastCheck from 'fast-check';
import { anyCase, type Case } from './cases/cases.js';
import { Shrinker } from './cases/shrinker.js';
import { checkCheckOptions } from './check-options.js';
import type { CheckDeliveryOptions } from './options.js';
import { explain } from './report.js';
import { runTrial, type Coverage, type Failure } from './run/trial.js';

/** The event map that a union of `{ topic, data }` implies. */
export type EventsOf<Item extends { topic: string; data: unknown }> = {
  [One in Item as One['topic']]: One['data'];
};

const MAX_DATA_LENGTH = 80;

const NO_REPLY_TO_LOSE =
  'checkDelivery: faults.lostReplies found no reply to lose, because no step was given its work. ' +
  "Write step('charge', () => charges++) in place of step('charge').then(() => charges++)";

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

  const coverage: Coverage = { hasEvents: false, hasWork: false };
  const run = async (plan: Case): Promise<Failure | undefined> => {
    const failure = await runTrial(options, plan, { show: brief, coverage });
    // `fc.pre` discards a case, here as in any property.
    if (!fc.PreconditionFailure.isFailure(failure?.violation.cause)) return failure;
    if (!shrinker.smallest) throw failure?.violation.cause;
    return undefined;
  };
  const shrinker: Shrinker = new Shrinker(fc, options, run);
  try {
    const property = fc.asyncProperty(anyCase(fc, options), (plan) => shrinker.passes(plan));
    await fc.assert(property, { seed, numRuns: runs });
  } catch (error) {
    if (!shrinker.smallest) throw error;
  }
  if (shrinker.smallest) throw explain(await shrinker.finish(), seed, stringify);
  if (options.faults?.lostReplies && coverage.hasEvents && !coverage.hasWork)
    throw new TypeError(NO_REPLY_TO_LOSE);
}

async function loadFastCheck(): Promise<typeof FastCheck> {
  try {
    return await import('fast-check');
  } catch (cause) {
    throw new Error('checkDelivery needs fast-check 4 or 5: npm install --save-dev fast-check', { cause });
  }
}
