import { flowFaults } from './flow-faults.js';
import { limitFaults } from './limit-faults.js';
import { fault, type Mutant } from './plant.js';
import { transportFaults } from './transport-faults.js';

const RELEASE = 'if (!this.hold || this.hold.vacate()) this.semaphore?.release();';
const CIRCLE_TEST = 'wait.hold.isAwaitedBy(group)';

const leak = (when: string, condition: string, suspect = 'nothing-held'): Mutant => ({
  name: `a slot leaks ${when}`,
  suspect,
  edits: [
    ['engine/attempt.ts', "this.state = 'ending';", '$& const { job } = this;'],
    [
      'engine/attempt.ts',
      RELEASE,
      `if ((!this.hold || this.hold.vacate()) && !(${condition})) this.semaphore?.release();`,
    ],
  ],
});

export const mutants: Mutant[] = [
  fault('lending is off', 'no-deadlock', 'engine/slots/lending.ts', 'if (!this.job) return;', 'return;'),
  {
    name: 'a slot is lent to anyone',
    suspect: 'bounds',
    edits: [
      ['engine/slots/slot-request.ts', 'this.job?.ticket?.wait && this', 'this.job && this'],
      [
        'operators/steps/gate.ts',
        'wait.askLenders();',
        '$& for (const { hold } of scope.runner?.attempts.toArray() ?? []) if (hold?.publishes) hold.offerSlot(wait);',
      ],
    ],
  },
  fault(
    'a slot is lent to several at once',
    'bounds',
    'engine/slots/lending.ts',
    'else if (this.borrower) break;',
    '',
  ),
  fault(
    'nothing is lent to the head of a line',
    'no-deadlock',
    'engine/slots/lending.ts',
    'hold.offerSlot(this);\n',
    ';\n',
  ),
  fault(
    'a lender goes on before its slot is back',
    'bounds',
    'engine/slots/lending.ts',
    'this.borrower && this.publishes === 1',
    'false',
  ),
  fault('the circle test is off', 'no-deadlock', 'engine/slots/line.ts', CIRCLE_TEST, 'false'),
  fault(
    'the circle test has no borrower clause',
    'no-deadlock',
    'engine/slots/lending.ts',
    '[hold.lender, hold.#waiter,',
    '[hold.#waiter,',
  ),
  fault(
    'a handler never waits for a busy line',
    'no-needless-deferral',
    'engine/slots/line.ts',
    CIRCLE_TEST,
    'true',
  ),
  fault(
    'bus.publish does not know its handler',
    'no-deadlock-ambient',
    'bus/create-bus.ts',
    'options, core.ambient.caller)',
    'options, undefined)',
  ),
  fault(
    'a stream that timed out is waited for',
    'no-deadlock',
    'bus/listening/stream.ts',
    'endTurn && !scope.defersAll',
    'false',
  ),

  leak('when a handler returns', "outcome === 'handled'"),
  leak('when a handler fails', "outcome === 'failed'"),
  leak('at a timeout', "outcome === 'timedOut'"),
  leak('when an Observable is cancelled', "outcome === 'cancelled'"),
  leak('when an aborted promise settles', "outcome === 'handled' && job.outcome"),
  leak('in gate', '!this.supervisor', 'operator-twins'),
  fault(
    'a slot leaks when a borrower outlives its lender',
    'nothing-held',
    'engine/slots/lending.ts',
    'if (borrower) borrower.lender = lender;',
    '',
  ),
  fault(
    'one slot too many',
    'bounds',
    'engine/slots/semaphore.ts',
    'return this.inUse < this.slots &&',
    'return this.inUse <= this.slots &&',
  ),
  fault('an idle bus keeps its timeout timer', 'nothing-held', 'engine/runner.ts', 'this.#alarm.rest();', ''),
  fault(
    'an idle line keeps its key',
    'nothing-retained',
    'engine/slots/line.ts',
    'lines.delete(key)',
    'false',
  ),

  fault(
    'block drops',
    'at-least-once',
    'operators/steps/admit.ts',
    "backpressure !== 'drop_newest'",
    'false',
  ),
  fault('drop_newest never drops', 'drop-newest', 'operators/steps/admit.ts', 'shared.open', 'true'),
  fault(
    'drop_newest drops while a slot is free',
    'drop-newest',
    'operators/steps/admit.ts',
    'shared.open',
    'shared.inUse === 0',
  ),
  fault(
    'a background publish waits at its ceiling',
    'background',
    'bus/publishing/publisher.ts',
    'const background = wanted && this.#hasHeadroom();',
    `$& if (wanted && !background && this.tasks.pending > 0) {
      return new Promise((resolve) => {
        const wait = this.core.workEnded$.subscribe(() => {
          if (!this.#hasHeadroom()) return;
          wait.unsubscribe();
          resolve(this.#deliver(event, request, true));
        });
      });
    }`,
  ),
  fault(
    'a background publish drops at its ceiling',
    'background',
    'bus/publishing/publisher.ts',
    'if (wanted && !background) this.inlineFallbacks++;',
    "if (wanted && !background) return Promise.resolve(emptyReceipt('background'));",
  ),
  fault(
    'the background ceiling is ignored',
    'bounds',
    'bus/publishing/publisher.ts',
    '!this.tasks.atCapacity &&',
    '',
  ),
  fault(
    'a handler is never refused',
    'bounds',
    'bus/publishing/publisher.ts',
    '2 * backlog.limit',
    'Infinity',
  ),

  fault(
    'priority is reversed',
    'order',
    'bus/routing/router.ts',
    'b.priority - a.priority',
    // Observers stay first, or the trace would break before the claim could.
    '(a.priority - b.priority) * (Math.max(a.priority, b.priority) === Number.MAX_VALUE ? -1 : 1)',
  ),
  fault('a nested publish fans out at once', 'order', 'bus/routing/fan-out.ts', 'if (this.busy ||', 'if ('),
  fault(
    'the gate serves the newest first',
    'order',
    'engine/slots/semaphore.ts',
    'this.queue.shift()?.start(this);',
    'const { last } = this.queue; last.unsubscribe(); last.value.start(this);',
  ),
  fault(
    'drop_oldest drops the newest',
    'reference-model',
    'engine/slots/line.ts',
    "overflow === 'drop_oldest'",
    'overflow === false',
  ),
  fault(
    'a second outcome is counted',
    'one-outcome',
    'engine/job.ts',
    'if (this.outcome) return;',
    'if (this.outcome) return this.ticket?.recipient?.count(this.ticket, this);',
  ),
  fault(
    'a throw ends the fan-out',
    'isolation',
    'bus/routing/fan-out.ts',
    'target.receive(publication);',
    '$& if (publication.receipt.errors.length > 0) break;',
  ),
  fault(
    'a debounce window is not reset',
    'operator-twins',
    'engine/windows.ts',
    'openedAt: this.#clock.now()',
    'openedAt: this.#byKey.get(key)?.value.openedAt ?? this.#clock.now()',
  ),
  fault(
    'once receives nothing',
    'at-least-once',
    'operators/steps/once.ts',
    'let taken = false;',
    'let taken = true;',
  ),
  {
    name: 'the next job starts before the teardown',
    suspect: 'operator-twins',
    edits: [
      [
        'engine/attempt.ts',
        'this.sink?.unsubscribe();',
        "const { sink } = this; if (outcome === 'handled') this.late = sink; else sink?.unsubscribe();",
      ],
      ['engine/attempt.ts', 'this.supervisor?.ended();', '$& this.late?.unsubscribe();'],
    ],
  },

  ...limitFaults,
  ...flowFaults,
  ...transportFaults,
];
