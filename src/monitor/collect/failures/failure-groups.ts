import type { FailureGroupRecord } from '../../../adapters/sqlite/records.js';
import type { FailureGroup } from '../../api-types.js';
import { describeFailure, headlineOf, payloadOf, type RawFailure } from './describe.js';
import { MAX_EACH, MAX_FAILURES } from './failure-log.js';
import { byKind, fairShare } from './fair-share.js';
import { groupKey, groupKeyOf, keyOf, listenerKeyOf } from '../../listener-key.js';

/** The group that takes in those of a listener for which there is no room, so that its counts still add up. */
const OTHERS = { error_name: 'Other errors', error_message: 'Too many different messages to list each' };

interface Group {
  /** The key of its listener. */
  readonly owner: string;
  readonly errorName: string;
  readonly message: string;
  count: number;
  firstTime: number;
  time: number;
  /** Raw until it is read, because turning an error into text is slow. */
  latest: RawFailure | FailureGroup;
}

const isOthers = ({ errorName }: Group): boolean => errorName === OTHERS.error_name;

const isRaw = (latest: Group['latest']): latest is RawFailure => 'activity' in latest;

/** The same object until the group changes. */
function describe(group: Group): FailureGroup {
  const { latest, count, firstTime } = group;
  if (!isRaw(latest) && latest.count === count && latest.error_name === group.errorName) return latest;
  const failure = isRaw(latest) ? { ...describeFailure(latest), ...payloadOf(latest) } : latest;
  return (group.latest = { ...failure, ...(isOthers(group) && OTHERS), count, first_time: firstTime });
}

/** Counts every failure, by its listener, its error's name and its message. */
export class FailureGroups {
  readonly #groups = new Map<string, Group>();
  #addedSinceTrim = 0;

  add(failure: RawFailure): void {
    const { activity, occurrence } = failure;
    const { app = null, listener: name, time, error } = activity;
    const owner = keyOf({ app, name, occurrence });
    const headline = headlineOf(error);
    this.#merge(groupKey(owner, headline), {
      owner,
      errorName: headline.error_name,
      message: headline.error_message,
      count: 1,
      firstTime: time,
      time,
      latest: failure,
    });
    if (this.#addedSinceTrim > MAX_FAILURES) this.#trim();
  }

  /** Adds the groups of earlier processes. */
  restore(earlier: FailureGroupRecord[]): void {
    for (const record of earlier) {
      const { error_name: errorName, error_message: message, count, first_time: firstTime, time } = record;
      const owner = listenerKeyOf(record);
      this.#merge(groupKeyOf(record), { owner, errorName, message, count, firstTime, time, latest: record });
    }
  }

  list(): FailureGroup[] {
    if (this.#addedSinceTrim > 0) this.#trim();
    return Array.from(this.#groups.values(), describe);
  }

  #merge(key: string, addition: Group): void {
    const group = this.#groups.get(key);
    if (!group) {
      this.#groups.set(key, addition);
      this.#addedSinceTrim++;
      return;
    }
    group.count += addition.count;
    group.firstTime = Math.min(group.firstTime, addition.firstTime);
    if (addition.time < group.time) return;
    group.time = addition.time;
    group.latest = addition.latest;
  }

  /** Listeners share the room, and a listener's kinds of error share its part, so a lone timeout stays. */
  #trim(): void {
    const newestFirst = [...this.#groups.values()]
      .filter((group) => !isOthers(group))
      .reverse()
      .sort((a, b) => b.time - a.time);
    const varied = byKind(newestFirst, ({ owner, errorName, message }) => [owner, errorName, message]);
    const kept = new Set(fairShare(varied, ({ owner }) => owner, MAX_FAILURES, MAX_EACH));
    const owners = new Set(Array.from(kept, ({ owner }) => owner));

    for (const [key, group] of this.#groups) {
      if (kept.has(group) || (isOthers(group) && owners.has(group.owner))) continue;
      this.#groups.delete(key);
      if (!owners.has(group.owner)) continue;
      this.#merge(groupKey(group.owner, OTHERS), { ...group, errorName: OTHERS.error_name });
    }
    this.#addedSinceTrim = 0;
  }
}
