import type { TestContext } from 'vitest';
import { until, type busOn } from './support.js';

/** The fixtures of 712d715 hold a waiting event, a replayed one and a dead letter, which has the key `key`. */
export async function expectFirstReleaseIsHandled(
  t: TestContext,
  { bus, transport, runs }: ReturnType<typeof busOn> & { runs: string[] },
  key: string,
) {
  t.expect(await transport.depth()).toMatchObject({ waiting: 2, deadLetters: 1 });
  t.expect(await transport.deadLetters.list()).toMatchObject([
    { event: { data: 'dead' }, key, error: 'bill: declined', attempts: 1 },
  ]);
  await transport.deadLetters.replay();
  await bus.start();
  await until(() => runs.length >= 6);
  await bus.shutdown();
  t.expect(runs.toSorted()).toEqual(
    ['bill', 'mail'].flatMap((name) => ['dead', 'replayed', 'waiting'].map((data) => `${name}: ${data}`)),
  );
}
