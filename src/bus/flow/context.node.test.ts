import { AsyncLocalStorage } from 'node:async_hooks';
import { debounce, mode } from 'headgate/operators';
import { map, pipe, startWith } from 'rxjs';
import { expect, it } from 'vitest';
import { rig } from '../../../test/support/core.js';

it("runs the operators after a window in the context of each value's own publisher", async () => {
  const { bus, log, advance } = rig();
  const user = new AsyncLocalStorage();
  bus
    .from('a')
    .pipe(
      debounce(10, { key: ({ data }) => data }),
      map(() => user.getStore()),
    )
    .listen((name) => log.push(name));
  for (const name of ['first', 'second']) void user.run(name, () => bus.publish('a', name));
  await advance(10);
  expect(log).toEqual(['first', 'second']);
});

it('takes the project of a value with no event for a handler, which may publish to its own pipe', async () => {
  const { bus, log } = rig();
  async function next(page: number) {
    await Promise.resolve();
    if (page < 3) await bus.publish('page', page + 1);
    return page;
  }
  bus
    .from('page')
    .pipe(
      pipe(
        map(({ data }) => data),
        startWith(1),
        mode('queued', next),
      ),
    )
    .listen((page) => log.push(page));
  await bus.idle();
  expect(log).toEqual([1, 2, 3]);
});
