import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { settle } from '../../../test/support/core.js';
import { scripted } from '../../../test/transports/scripted.js';
import { RefusedError } from '../index.js';

const background = { background: true };
const outcomeOf = (promise: Promise<unknown>) => {
  const outcome: { value?: any } = {};
  promise.then(
    (value) => (outcome.value = value),
    (error) => (outcome.value = error),
  );
  return outcome;
};

describe('a publish over a transport', () => {
  it('resolves when the broker confirms it, and leaves no timer', async () => {
    const { bus, broker, clock } = scripted();
    const outcome = outcomeOf(bus.publish('t', 1));
    await settle();
    expect([outcome.value, bus.stats().backlog]).toEqual([undefined, 1]);
    broker.sends[0]!.confirm();
    await settle();
    expect([outcome.value.delivery, bus.stats().backlog, clock.timerCount]).toEqual(['inline', 0, 0]);
  });

  it('is refused at once for bad data, in the background too, before anything connects', async () => {
    const { bus, broker } = scripted();
    await expect(bus.publish('t', 1n, background)).rejects.toThrow('data is a bigint');
    await expect(bus.publish('t', 'x'.repeat(1_000_000))).rejects.toThrow('maxEventBytes');
    expect([bus.stats().backlog, bus.stats().backgroundTasks, broker.contexts]).toEqual([0, 0, []]);
  });

  it('runs inline at the ceiling, and is refused at maxBacklog', async () => {
    const { bus } = scripted({}, { maxBackgroundTasks: 1, maxBacklog: 3 });
    const outcomes = [1, 2, 3, 4].map((n) => outcomeOf(bus.publish('t', n, background)));
    await settle();
    expect(outcomes.map(({ value }) => value?.delivery ?? value?.name)).toEqual([
      'background',
      undefined,
      undefined,
      'BacklogFullError',
    ]);
  });

  it('fails after sendTimeoutMs with the cause and no password, and the bus then stops trying', async () => {
    const { bus, broker, advance, warnings, clock, states } = scripted();
    broker.errors.connect = Object.assign(new Error('no route, AUTH s3cret'), { args: ['s3cret'] });
    const outcome = outcomeOf(bus.publish('t', 1));
    await advance(9999);
    expect(outcome.value).toBeUndefined();
    await advance(1);
    expect(outcome.value.message).toBe(
      "Cannot publish 't': the broker did not confirm it in 10000 ms. Scripted: no route, AUTH ***",
    );
    expect(warnings).toHaveLength(1);
    expect(inspect([outcome, warnings], { depth: null })).not.toContain('s3cret');
    await advance(2000);
    expect([states, clock.timerCount]).toEqual([['idle', 'connecting', 'idle'], 0]);
  });

  it('gives a silent driver at most 1,000 sends, however many time out', async () => {
    const { bus, broker, advance } = scripted();
    for (let round = 0; round < 3; round++) {
      for (let n = 0; n < 700; n++) outcomeOf(bus.publish('t', n));
      await advance(10_000);
    }
    expect([broker.sends.length, bus.stats().backlog]).toEqual([1000, 0]);
    broker.sends[0]!.confirm();
    await settle();
    expect(broker.sends).toHaveLength(1000);
  });

  it('is sent again, in order, on the next connection, and the old one has no say', async () => {
    const { bus, broker, advance, lose, transport } = scripted();
    const outcomes = [1, 2, 3].map((n) => outcomeOf(bus.publish('t', n)));
    await settle();
    broker.sends[1]!.confirm();
    await settle();
    lose();
    broker.sends[0]!.fail(new Error('closed'));
    await bus.publish('t', 4, background);
    await advance(100);
    broker.sends[2]!.confirm();
    await settle();
    expect(broker.sends.map(({ data }) => data)).toEqual([1, 2, 3, 1, 3, 4]);
    expect(outcomes.map(({ value }) => value?.delivery)).toEqual([undefined, 'inline', undefined]);
    expect([broker.contexts[0]!.signal.aborted, transport.stats().sent]).toEqual([true, 1]);
  });

  it('that the broker fails rejects if awaited, and is retried if not', async () => {
    const { bus, broker, advance, warnings } = scripted();
    const outcome = outcomeOf(bus.publish('t', 1));
    await bus.publish('t', 2, background);
    for (let round = 0; round < 4; round++) {
      await advance(2000);
      for (const send of broker.sends.splice(0)) send.fail(new Error('disk full'));
    }
    await advance(2000);
    expect(outcome.value).toMatchObject({
      code: 'failed',
      message: "Cannot publish 't': Scripted: disk full",
    });
    expect(broker.sends).toMatchObject([{ data: 2 }]);
    expect(warnings).toMatchObject([{ code: 'send-failed' }]);
    broker.sends[0]!.confirm();
    await bus.idle();
  });

  it('in the background is given up and reported if the broker refuses it', async () => {
    const { bus, broker, warnings } = scripted();
    await bus.publish('t', 1, background);
    await settle();
    broker.sends[0]!.fail(new RefusedError('too large'));
    await bus.idle();
    expect(warnings).toMatchObject([{ code: 'unsent', cause: [{ data: 1 }] }]);
  });

  it('that is open at the end of a shutdown rejects, or is reported with its event', async () => {
    const { bus, broker, advance, warnings, clock, transport } = scripted();
    broker.errors.connect = new Error('no route');
    for (const n of [1, 2]) await bus.publish('t', n, background);
    const outcome = outcomeOf(bus.publish('t', 3));
    const shutdown = bus.shutdown({ timeoutMs: 1000 });
    await advance(1000);
    expect(await shutdown).toEqual({ drained: false, cancelled: 0 });
    expect(outcome.value).toMatchObject({ code: 'closed' });
    expect(warnings.at(-1)).toMatchObject({ code: 'unsent', cause: [{ data: 1 }, { data: 2 }] });
    expect([transport.stats().unsent, clock.timerCount]).toEqual([3, 0]);
  });
});
