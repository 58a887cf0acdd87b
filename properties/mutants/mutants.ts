import type { Mutant } from './plant.js';

const fault = (name: string, suspect: string, ...edit: Mutant['edits'][number]): Mutant => ({
  name,
  suspect,
  edits: [edit],
});

const RELEASE = 'if (!tenant || tenant.vacate()) runner.semaphore.release();';

const leak = (when: string, condition: string) =>
  fault(
    `a slot leaks ${when}`,
    'nothing-held',
    'operators/run.ts',
    RELEASE,
    `if ((!tenant || tenant.vacate()) && !(${condition})) runner.semaphore.release();`,
  );

export const mutants: Mutant[] = [
  fault(
    'lending is off',
    'no-deadlock',
    'operators/lending.ts',
    'if (!delivery.wantsSlot) return;',
    'return;',
  ),
  {
    name: 'a slot is lent to anyone',
    suspect: 'bounds',
    edits: [
      ['operators/lending.ts', 'next.wantsSlot && waitersOf(next).includes(this)', 'next.wantsSlot'],
      [
        'operators/delivery.ts',
        'for (const waiter of waitersOf(this)) waiter.offerSlot(this);',
        '$& for (const { tenant } of this.scope.runner.runs.toArray()) if (tenant?.publishes) tenant.offerSlot(this);',
      ],
    ],
  },
  fault(
    'a slot is lent to several at once',
    'bounds',
    'operators/lending.ts',
    '!this.borrower && (next =',
    '(next =',
  ),
  fault(
    'nothing is lent to the head of a line',
    'no-deadlock',
    'operators/delivery.ts',
    'waiter.offerSlot(head);',
    '',
  ),
  fault(
    'a lender goes on before its slot is back',
    'bounds',
    'operators/lending.ts',
    'this.borrower && this.publishes === 1',
    'false',
  ),
  fault(
    'the circle test is off',
    'no-deadlock',
    'operators/delivery.ts',
    'head.latestRun?.tenant?.waits && waiter.isAwaitedBy(head)',
    'false',
  ),
  fault(
    'the circle test has no borrower clause',
    'no-deadlock',
    'operators/lending.ts',
    'if (lender) reached.add(lender);',
    '',
  ),
  fault(
    'a handler never waits for a busy line',
    'no-needless-deferral',
    'operators/delivery.ts',
    'head.latestRun?.tenant?.waits && waiter.isAwaitedBy(head)',
    'true',
  ),
  fault(
    'bus.publish does not know its handler',
    'no-deadlock-ambient',
    'bus/create-bus.ts',
    '{ options, run: core.caller }',
    '{ options, run: undefined }',
  ),
  fault(
    'an Observable has no ambient context',
    'no-deadlock-ambient',
    'bus/listening/listener.ts',
    'if (ambient) ambient.enter(scope, run, work, event);',
    'if (false);',
  ),
  fault(
    'a stream that timed out is waited for',
    'no-deadlock',
    'bus/listening/stream.ts',
    'if (!endTurn) return;',
    'return;',
  ),

  leak('when a handler returns', "outcome === 'handled'"),
  leak('when a handler fails', "outcome === 'failed'"),
  leak('before a retry', "outcome === 'failed' && delivery.attempts < (delivery.scope.retry?.attempts ?? 0)"),
  leak('at a timeout', "outcome === 'timedOut'"),
  leak('when an Observable is cancelled', "outcome === 'cancelled'"),
  leak('when an aborted promise settles', "outcome === 'handled' && delivery.outcome"),
  fault(
    'a slot leaks when a borrower outlives its lender',
    'nothing-held',
    'operators/lending.ts',
    'if (borrower) borrower.lender = lender;',
    '',
  ),
  fault('a slot leaks in gate', 'operator-twins', 'operators/merge-scope.ts', 'semaphore?.release();', ''),
  fault(
    'one slot too many',
    'bounds',
    'engine/semaphore.ts',
    'return this.inUse < this.slots &&',
    'return this.inUse <= this.slots &&',
  ),
  fault(
    'an idle bus keeps its timeout timer',
    'nothing-held',
    'operators/runner.ts',
    'if (this.runs.size === 0) this.#alarm.clear();',
    '',
  ),
  fault(
    'an idle debounce keeps its keys',
    'nothing-retained',
    'operators/windows.ts',
    'this.#byKey.delete(oldest.key);',
    'if (!this.#onClose) this.#byKey.delete(oldest.key);',
  ),

  fault(
    'block drops',
    'at-least-once',
    'operators/admit.ts',
    "if (backpressure !== 'drop_newest') return identity;",
    '',
  ),
  fault('drop_newest never drops', 'drop-newest', 'operators/admit.ts', 'semaphore.open ?', 'true ?'),
  fault(
    'drop_newest drops while a slot is free',
    'drop-newest',
    'operators/admit.ts',
    'semaphore.open ?',
    'semaphore.inUse === 0 ?',
  ),
  fault(
    'a background publish waits at its ceiling',
    'background',
    'bus/publishing/publisher.ts',
    'const background = wanted && this.#hasHeadroom();',
    `$& if (wanted && !background && this.tasks.pending > 0) {
      return new Promise((resolve) => {
        const wait = backlog.eased$.subscribe(() => {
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
    '(inHandler ? 2 : 1)',
    '(inHandler ? Infinity : 1)',
  ),

  fault(
    'priority is reversed',
    'order',
    'bus/routing/router.ts',
    'b.priority - a.priority',

    // Observers stay first, or the trace would break before the claim could.
    '(a.priority - b.priority) * (Math.max(a.priority, b.priority) === Number.MAX_VALUE ? -1 : 1)',
  ),
  fault(
    'a nested publish fans out at once',
    'order',
    'bus/routing/fan-out.ts',
    'if (this.busy) {',
    'if (false) {',
  ),
  fault(
    'the gate serves the newest first',
    'order',
    'engine/semaphore.ts',
    'this.#queue.shift()?.start();',
    'const { last } = this.#queue; last.unsubscribe(); last.value.start();',
  ),
  fault(
    'drop_oldest drops the newest',
    'reference-model',
    'operators/overlap.ts',
    "overflow === 'drop_oldest'",
    'false',
  ),
  fault(
    'a second outcome is counted',
    'one-outcome',
    'operators/job.ts',
    'if (this.outcome) return;',
    'if (this.outcome === outcome) return; if (this.outcome) return this.scope.settled(this, outcome, error);',
  ),
  fault(
    'a throw ends the fan-out',
    'isolation',
    'bus/routing/fan-out.ts',
    'subscriber.next(publication);',
    '$& if (publication.receipt.errors.length > 0) break;',
  ),
  fault(
    'a debounce window is not reset',
    'operator-twins',
    'operators/windows.ts',
    'openedAt: this.#scheduler.now()',
    'openedAt: replaced?.value.openedAt ?? this.#scheduler.now()',
  ),
];
