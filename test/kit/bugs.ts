// Code that passes a test of one process with clean failures, and fails in production. Each has a wrong and a right version.
import assert from 'node:assert';
import * as fc from 'fast-check';
import type { CheckDeliveryOptions } from 'headgate/testing';

type Version = 'wrong' | 'right';
type Options = CheckDeliveryOptions<any, any>;

/** Up to four events of two accounts, numbered from 1 within each. */
const entries = fc.array(fc.constantFrom('a', 'b'), { maxLength: 4 }).map((keys) =>
  keys.map((key, index) => ({
    topic: 'entry',
    key,
    data: keys.slice(0, index + 1).filter((other) => other === key).length,
  })),
);

/** The provider knows a repeat by its idempotency key, if it is given one. */
export const charge = (version: Version): Options => ({
  events: fc.array(fc.record({ topic: fc.constant('order'), data: fc.nat(9) }), { maxLength: 4 }),
  workers: 1,
  faults: { lostReplies: true },
  setup(bus, { step, shared }) {
    const charges = shared('provider', () => new Set());
    bus.on('order', ({ id }) => step('charge', () => charges.add(version === 'right' ? id : {})), {
      name: 'billing',
      retry: { attempts: 3 },
    });
    return (orders) => assert.equal(charges.size, orders.length);
  },
});

/** The handler asserts what it relies on, and the check asserts nothing. */
export const assertion = (version: Version): Options => ({
  events: entries,
  workers: 1,
  setup(bus, { step }) {
    let writers = 0;
    const write = async () => {
      assert.equal(writers, 0, 'two writers at once');
      writers++;
      await step('write');
      writers--;
    };
    bus.on('entry', write, { mode: version === 'right' ? 'queued' : 'parallel' });
  },
});

/** A chain of promises keeps an account's entries in order, as long as one process gets them all. */
export const order = (version: Version): Options => ({
  events: entries,
  workers: 2,
  setup(bus, { step, shared }) {
    const books = shared('books', () => ({ a: [], b: [] }));
    const chains = {};
    const book = ({ key, data }) => step('append', () => books[key].push(data));
    if (version === 'right') bus.on('entry', book, { mode: 'queued', key: ({ key }) => key });
    else {
      const inTurn = (event) =>
        (chains[event.key] = Promise.resolve(chains[event.key]).then(() => book(event)));
      bus.on('entry', inTurn, { name: 'book' });
    }
    return (all) => {
      for (const key of ['a', 'b']) {
        const expected = all.filter((event) => event.key === key).map(({ data }) => data);
        assert.equal(books[key].join(), expected.join());
      }
    };
  },
});
