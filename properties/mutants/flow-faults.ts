import { fault, type Mutant } from './plant.js';

const BATCH = 'bus/flow/batch.ts';
const ENDINGS = 'bus/flow/junctions/endings.ts';
const WORK = 'bus/flow/junctions/work.ts';
const KEPT = 'bus/flow/holding/kept.ts';
const PARTS = 'const parts = tickets.filter((ticket) => !!ticket);';

/** Each lets an event go while a value of it is still on its way. */
const earlyReleases = [
  fault(
    "an operator's work lets its event go early",
    'at-least-once',
    WORK,
    "work.job.holdAs('work');",
    "$& const { job } = work; job.work = undefined; root.run.later(() => job.settle('handled'));",
  ),
  fault(
    'a kept value lets its event go early',
    'at-least-once',
    KEPT,
    'job.holdAs(kind);',
    "$& this.#run.later(() => job.settle('suppressed'));",
  ),
  fault(
    'a queue lets its events go early',
    'at-least-once',
    'bus/flow/holding/queue.ts',
    "job.holdAs('work');",
    "job.work = undefined; this.#run.later(() => job.settle('suppressed'));",
  ),
  fault(
    'a buffer lets all but its last event go early',
    'at-least-once',
    KEPT,
    'const jobs = this.#last(value.length);',
    'const jobs = this.#last(1);',
  ),
  {
    name: 'a batch lets its events go early',
    suspect: 'one-outcome',
    edits: [
      [BATCH, 'this.open++;', ''],
      [BATCH, 'this.open--;', 'if (holder) return; $&'],
    ],
  } satisfies Mutant,
];

export const flowFaults: Mutant[] = [
  ...earlyReleases,
  fault(
    'a value loses its event',
    'flow-twins',
    'bus/flow/pipe.ts',
    'this.#events.next(event);',
    'run.ticket = undefined; $&',
  ),
  fault(
    'an event that a filter rejects is a delivery',
    'flow-twins',
    'bus/listening/delivery.ts',
    'this.arriving = false;',
    '$& this.retain(); this.release(NOTHING);',
  ),
  fault(
    'a batch forgets its last event',
    'flow-twins',
    BATCH,
    PARTS,
    '$& if (parts.length > 1) parts.pop();',
  ),
  fault(
    'a batch that is not full never ends',
    'no-deadlock',
    'operators/batch.ts',
    'windows.setTimer();',
    '',
  ),
  fault(
    'a failure does not win among the values of an event',
    'one-outcome',
    'bus/listening/holds.ts',
    'if (isFailure(outcome)) return 7;',
    '',
  ),
  fault(
    "an operator's throw ends the pipe",
    'flow-twins',
    ENDINGS,
    'else if (isCaught(junction)) passDown',
    'else if (true) passDown',
  ),
  fault(
    'a throw costs an operator its state',
    'flow-twins',
    ENDINGS,
    'if (isProject) section.renewWhenIdle();',
    'now.input.parent.parent?.section.renewWhenIdle();',
  ),
  fault(
    'work that fails stops the queue behind it',
    'at-least-once',
    ENDINGS,
    '    error: thrown,\n  });\n  completeWork(root);',
    '    error: thrown,\n  });',
  ),
  fault(
    'a handler waits for a gate in a pipe',
    'no-deadlock-ambient',
    'operators/steps/project.ts',
    'job.ticket?.deferHandler();',
    '',
  ),
];
