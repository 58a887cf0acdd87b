import type { Depth, GroupRecord, GroupState, StoredLetter } from '../../broker/adapter.js';
import { Queue } from './queue.js';

export interface Seat {
  announcement: string | undefined;
  readonly changed: (state: GroupState) => void;
}

/** What the broker keeps for one group. It has no clock and no timer. */
export class Group {
  readonly queue = new Queue();
  readonly lanes = new Map<string, Queue>();
  readonly deadLetters = new Set<StoredLetter>();
  readonly suspects = new Map<string, number>();
  readonly seats = new Set<Seat>();
  record: GroupRecord | undefined;

  get state(): GroupState {
    return {
      record: this.record,
      members: [...this.seats].flatMap(({ announcement }) => announcement ?? []),
    };
  }

  /** Its queue and all its lanes together. */
  depth(now: number): Depth {
    const depths = [this.queue, ...this.lanes.values()].map((queue) => queue.depth(now));
    const total = (figure: 'waiting' | 'unacknowledged'): number =>
      depths.reduce((sum, depth) => sum + depth[figure]!, 0);
    return { waiting: total('waiting'), unacknowledged: total('unacknowledged') };
  }

  lane(name: string): Queue {
    const lane = this.lanes.get(name) ?? new Queue();
    this.lanes.set(name, lane);
    return lane;
  }

  save(record: GroupRecord): boolean {
    if (record.revision !== (this.record?.revision ?? 0) + 1) return false;
    this.record = record;
    this.tellMembers();
    return true;
  }

  tellMembers(): void {
    for (const seat of this.seats) seat.changed(this.state);
  }
}
