import { expect, it, vi } from 'vitest';
import { Code } from '../driver.js';
import { Assignment } from './assignment.js';

it('answers partitions that come while the client closes with the one call that it still takes', () => {
  const consumer = { rebalanceProtocol: () => 'NONE', assign: vi.fn(), unassign: vi.fn() };
  const assignment = new Assignment(consumer as any, { context: {} } as any, {} as any, () => {});
  assignment.abandon();
  assignment.announce(Code.assignPartitions, [{ topic: 't', partition: 0 }]);
  expect([consumer.assign.mock.calls.length, consumer.unassign.mock.calls.length]).toEqual([0, 1]);
});
