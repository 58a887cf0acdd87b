import { fault, type Mutant } from './plant.js';

const DISPATCH = 'broker/bus-dispatch.ts';
const MESSAGE = 'broker/taken-message.ts';
const WORK = 'broker/message-work.ts';
const HOLDING = "const isHolding = !isBusy && (work.isIn('batch') || work.isIn('window'));";

const broker = (name: string, ...edit: Mutant['edits'][number]) =>
  fault(`broker: ${name}`, 'broker-at-least-once', ...edit);

/** Each acknowledges the message at once, and otherwise lets its deliveries go on. */
const acknowledged = (when: string, condition: string) =>
  broker(
    `acknowledged ${when}`,
    MESSAGE,
    HOLDING,
    `$& if (this.session && ${condition}) this.answer(true, () => {});`,
  );

export const transportFaults: Mutant[] = [
  acknowledged('while its handler runs', "work.isIn('active')"),
  acknowledged('in a batch', "isHolding && work.isIn('batch')"),
  acknowledged('in a window, uncounted', "isHolding && !work.isIn('batch')"),
  acknowledged('when one listener of two is done', "work.hasProgress && work.isIn('active')"),
  acknowledged(
    'before what is left is stored',
    "work.pending > 0 && work.hasProgress && !work.isIn('active') && !this.isLeaving",
  ),
  broker(
    'acknowledged in a batch at maxHeld',
    MESSAGE,
    "this.endBatches();\n    if (this.isHeld && !this.work.isIn('batch'))",
    'if (this.isHeld)',
  ),
  broker(
    'acknowledged when it should go back',
    MESSAGE,
    '!work.cutOff && !work.isIncomplete',
    '!work.isIncomplete',
  ),
  broker(
    'acknowledged before it began',
    WORK,
    '  isIncomplete = true;\n  /**',
    '  isIncomplete = false;\n  /**',
  ),
  broker('acknowledged though a write failed', WORK, 'if (!isSafe) this.isIncomplete = true;', ''),
  broker(
    'acknowledged when it is cancelled',
    DISPATCH,
    "outcome === 'cancelled' && error !== REPLACED",
    'false',
  ),
  broker('acknowledged when it times out', DISPATCH, 'outcome && isFailure(outcome)', "outcome === 'failed'"),
  broker(
    'acknowledged when a pipe swallows it again',
    DISPATCH,
    "!outcome && redelivery === 'handler'",
    'false',
  ),
  broker('acknowledged when its stream was left', WORK, 'port.departedStreams(topic)', '[]'),
  broker('acknowledged with no listener, among the topics', WORK, ' || isRequired(topic)', ''),
  broker(
    'acknowledged when a handler removes its listener',
    DISPATCH,
    '!listener.subscription.closed',
    'true',
  ),
  broker(
    'a throttle drops a redelivery',
    'engine/holding.ts',
    'if (job.ticket?.redelivery) return pass(job);',
    '',
  ),
  broker('a pipe keeps its state after a lost connection', DISPATCH, 'this.#flows.add(entry);', ';'),
  broker(
    'a redelivery goes to every listener',
    'broker/bus-port.ts',
    'if (note.listener && !(entry && isSameListener(entry.id, note.listener))) continue;',
    '',
  ),
  broker(
    'a delivery that is cut off uses an attempt',
    'broker/retry-rules.ts',
    'failures: note.failures, reached }',
    'failures: (note.failures ?? 0) + 1, reached }',
  ),
  broker(
    'a message that kills its process keeps coming',
    'broker/suspects.ts',
    'deaths < this.#parts.settings.maxDeliveries',
    'true',
  ),
];
