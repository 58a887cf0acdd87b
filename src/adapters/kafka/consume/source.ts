import type { ConnectionContext, ConsumerContext } from '../../../broker/adapter.js';
import type { Config } from '../client.js';
import type { Cluster } from '../cluster.js';
import type { Commit, Place } from '../driver.js';
import type { Queue } from '../topics.js';
import type { PartitionOwner } from './partition.js';

/** What all the subscribers of one connection share. */
export interface Surroundings {
  readonly config: Config;
  readonly context: ConnectionContext;
  readonly cluster: Cluster;
  readonly prefetch: number;
  readonly recall: ConsumerContext['recall'];
  /** Resolves once the bus has been told of every record of the group that was saved before the call. */
  readonly catchUp: () => Promise<void>;
}

/** What one subscriber reads: the group's queue, or a lane. */
export interface Source extends Queue, Pick<PartitionOwner, 'share' | 'copiedTo'> {
  /**
   * A second topic, whose partitions go to whoever has those of the same number in `topic`. That keeps a key
   * with one member in both. Of Kafka's assignors only `range` does so, and it stops every member to rebalance.
   */
  readonly companion?: { readonly topic: string; readonly partitions: number };
  /** Whether a partition must stay with its member for as long as a handler runs for it. */
  readonly isOrdered?: () => boolean;
  /** There is a message to take. */
  readonly ready: () => void;
  readonly committed?: (commits: Commit[]) => void;
}

/** All the partitions that come with those that the group assigned. */
export const withCompanions = ({ companion }: Source, places: Place[]): Place[] =>
  places.flatMap(({ topic, partition }) => [
    ...(companion && partition < companion.partitions ? [{ topic: companion.topic, partition }] : []),
    { topic, partition },
  ]);
