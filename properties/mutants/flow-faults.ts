import { fault, type Mutant } from './plant.js';

const STAGE = 'bus/listening/stage.ts';

export const flowFaults: Mutant[] = [
  fault(
    'a value loses its event',
    'flow-twins',
    STAGE,
    '(ticket ? this.#next.push(value, ticket) : this.#adopt(value))',
    'this.#adopt(value)',
  ),
  fault(
    'an event that a filter rejects is a delivery',
    'flow-twins',
    'bus/listening/delivery.ts',
    '|| !this.counted) return;',
    ') return; if (!this.counted) this.recipient.received(this);',
  ),
  fault(
    'a batch settles its events before it is handled',
    'one-outcome',
    'operators/batch.ts',
    'new BatchTicket(tickets)',
    'Object.assign(new BatchTicket(tickets), { retain() {}, release() {} })',
  ),
  fault(
    'a batch forgets its last event',
    'flow-twins',
    'operators/batch.ts',
    'new BatchTicket(tickets)',
    'new BatchTicket(tickets.length > 1 ? tickets.slice(0, -1) : tickets)',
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
    'bus/listening/delivery.ts',
    'if (isFailure(outcome)) return 5;',
    '',
  ),
  fault(
    'operators that threw are not subscribed anew',
    'flow-twins',
    STAGE,
    'if (!this.#input) this.open(ticket);',
    '',
  ),
  fault(
    'an error restarts the whole pipe',
    'flow-twins',
    STAGE,
    'this.#unsubscribe(failed);',
    '$& if (this.#next instanceof Stage) this.#next.#unsubscribe(failed);',
  ),
  fault(
    'a handler waits for a gate in a pipe',
    'no-deadlock-ambient',
    'engine/projection.ts',
    'job.ticket?.deferHandler();',
    '',
  ),
];
