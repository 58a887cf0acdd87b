import { checkDelivery } from 'headgate/testing';
import { expect, it } from 'vitest';
import { assertion, charge, order } from './bugs.js';

const passes = (options) => checkDelivery({ seed: 1, runs: 50, ...options });
const reportOf = (options) =>
  checkDelivery({ seed: 1, ...options }).then(
    () => 'passed',
    ({ message }) => message,
  );

it('a charge that is not idempotent passes failingSteps, and fails lostReplies', async () => {
  await passes({ ...charge('wrong'), faults: { failingSteps: true } });
  expect(await reportOf(charge('wrong'))).toMatchInlineSnapshot(`
    "The check failed: 2 == 1

    seed: 1
    slots: 1
    events: [{"topic":"order","data":0}]
    timeline:
      publish #1 order 0
      worker 1: 'billing' on #1: starts
      worker 1: 'billing' on #1: step 'charge' begins
      worker 1: 'billing' on #1: step 'charge' is done, but its reply is lost
      worker 1: 'billing' on #1: starts
      worker 1: 'billing' on #1: step 'charge' begins
      worker 1: 'billing' on #1: step 'charge' ends
      worker 1: 'billing' on #1: handled"
  `);
  await passes(charge('right'));
});

it('an assertion that fails in a handler fails the check', async () => {
  expect(await reportOf(assertion('wrong'))).toMatchInlineSnapshot(`
    "An assertion failed in worker 1: 'write' on #2: two writers at once

    seed: 1
    slots: 2
    events: [{"topic":"entry","key":"a","data":1},{"topic":"entry","key":"a","data":2}]
    timeline:
      publish #1 entry 1 (key a)
      publish #2 entry 2 (key a)
      worker 1: 'write' on #1: starts
      worker 1: 'write' on #1: step 'write' begins
      worker 1: 'write' on #2: starts
      worker 1: 'write' on #2: failed (two writers at once)"
  `);
  await passes(assertion('right'));
});

it('a listener that keeps order only within its process passes with one worker, and fails with two', async () => {
  await passes({ ...order('wrong'), workers: 1 });
  expect(await reportOf(order('wrong'))).toMatchInlineSnapshot(`
    "The check failed: '2,1' == '1,2'

    seed: 1
    slots: 1
    events: [{"topic":"entry","key":"b","data":1},{"topic":"entry","key":"b","data":2}]
    timeline:
      publish #1 entry 1 (key b)
      publish #2 entry 2 (key b)
      worker 1: 'book' on #1: starts
      worker 1: 'book' on #1: step 'append' begins
      worker 2: 'book' on #2: starts
      worker 2: 'book' on #2: step 'append' begins
      worker 2: 'book' on #2: step 'append' ends
      worker 2: 'book' on #2: handled
      worker 1: 'book' on #1: step 'append' ends
      worker 1: 'book' on #1: handled"
  `);
  await passes(order('right'));
});
