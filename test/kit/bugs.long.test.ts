import { checkDelivery } from 'headgate/testing';
import { describe, it } from 'vitest';
import { poolOn, useServer, withPostgres } from '../postgres/support.js';
import { assertion, charge, order } from './bugs.js';
import { inboxOn } from './inbox-bug.js';

const seed = Number(process.env.HEADGATE_SEED ?? Math.floor(Math.random() * 2 ** 31));
const passes = (options) => checkDelivery({ ...options, seed, runs: 10_000 });

/** For the bugs that need no second worker. A run with no broker is several times quicker. */
const inProcess = (options) => ({ ...options, workers: undefined });

describe(`the right version passes 10,000 runs (seed ${seed})`, { timeout: 900_000 }, () => {
  console.log(`test/kit: HEADGATE_SEED=${seed}`);

  it('charge', () => passes(inProcess(charge('right'))));
  it('assertion', () => passes(inProcess(assertion('right'))));
  it('order', () => passes(order('right')));

  describe.skipIf(!withPostgres)('on PostgreSQL', () => {
    const server = useServer();
    it('inbox.once', async () => passes(inProcess((await inboxOn(poolOn(server.url)))('right'))));
  });
});
