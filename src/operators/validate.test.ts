import { firstValueFrom, of, toArray } from 'rxjs';
import { expect, it } from 'vitest';
import { rig } from '../../test/support/core.js';
import { PermanentError, validate } from './index.js';

const parse = (value: unknown) =>
  Number.isNaN(Number(value))
    ? { issues: [{ message: 'not a number', path: [{ key: 'lines' }, 0] }] }
    : { value: Number(value) };
const aNumber = { '~standard': { validate: parse } };

it('emits a copy with the parsed data, and leaves the event to other listeners as it was', async () => {
  const { bus, log } = rig();
  bus
    .from('a')
    .pipe(validate(aNumber))
    .listen(({ topic, data }) => log.push([topic, data]));
  bus.on('a', ({ data }) => log.push(data));
  await bus.publish('a', '7');
  expect(log).toEqual([['a', 7], '7']);
});

it('fails a bad event for good, and goes on with the next', async () => {
  const { bus, errors } = rig();
  bus
    .from('a')
    .pipe(validate(aNumber))
    .listen(() => {});
  expect((await bus.publish('a', 'seven')).outcomes).toEqual({ failed: 1 });
  expect((await bus.publish('a', '7')).outcomes).toEqual({ handled: 1 });
  expect(errors).toEqual([expect.any(PermanentError)]);
  expect(errors[0]).toMatchObject({
    message: 'Invalid data.lines.0: not a number',
    cause: parse('x').issues,
  });
});

it('keeps order under a schema that answers some values late', async () => {
  const sometimesLate = {
    '~standard': { validate: (value) => (value === '1' ? Promise.resolve(parse(value)) : parse(value)) },
  };
  const values = of({ data: '1' }, { data: '2' }).pipe(validate(sometimesLate), toArray());
  expect(await firstValueFrom(values)).toEqual([{ data: 1 }, { data: 2 }]);
});
