// What is read and written within a transaction.
import { RefusedError } from '../../../broker/errors.js';
import type { Entry, GroupRow, Transaction } from './database.js';

/** The group that keeps what is published while there is no other. The first real one takes its place. */
const UNCLAIMED = '';

export type NewEntry = Pick<Entry, 'lane' | 'line' | 'message'>;

/** The keys of a lane's entries, from the one after `after`. An array sorts above every number and string. */
export const laneRange = (group: number, lane: string, after = 0): IDBKeyRange =>
  IDBKeyRange.bound([group, lane, after + 1], [group, lane, []]);

const allGroups = (tx: Transaction): Promise<GroupRow[]> => tx.objectStore('groups').getAll();

export const findGroup = async (tx: Transaction, name: string): Promise<GroupRow | undefined> =>
  (await allGroups(tx)).find((group) => group.name === name);

export async function getGroup(tx: Transaction, name: string): Promise<GroupRow> {
  const group = await findGroup(tx, name);
  if (!group) throw new RefusedError(`there is no group '${name}'`);
  return group;
}

/** Finds the group, or creates it. It writes nothing for one that exists, so that works at a full quota too. */
export async function declareGroup(tx: Transaction<'readwrite'>, name: string): Promise<GroupRow> {
  const groups = await allGroups(tx);
  const found = groups.find((group) => group.name === name);
  if (found) return found;
  const unclaimed = groups.find((group) => group.name === UNCLAIMED);
  const group = { id: (groups.at(-1)?.id ?? 0) + 1, lastEntry: 0, ...unclaimed, name };
  await tx.objectStore('groups').put(group);
  return group;
}

/** The groups that get what is published now. That includes the publisher's own, though it has never started. */
export async function recipients(tx: Transaction<'readwrite'>, own: string | undefined): Promise<GroupRow[]> {
  if (own !== undefined) await declareGroup(tx, own);
  const groups = await allGroups(tx);
  return groups.length > 0 ? groups : [await declareGroup(tx, UNCLAIMED)];
}

/** Puts each at the end of its lane. */
export async function append(
  tx: Transaction<'readwrite'>,
  group: GroupRow,
  added: readonly NewEntry[],
): Promise<Entry[]> {
  const time = Date.now();
  const entries = added.map(({ lane, line, message: { body, key, headers, note } }) => ({
    group: group.id,
    lane,
    id: ++group.lastEntry,
    line,
    time,
    message: { body, key, headers, note },
  }));
  const store = tx.objectStore('entries');
  await Promise.all([...entries.map((entry) => store.add(entry)), tx.objectStore('groups').put(group)]);
  return entries;
}

export async function removeGroup(tx: Transaction<'readwrite'>, name: string): Promise<void> {
  const { id } = await getGroup(tx, name);
  await tx.objectStore('entries').delete(IDBKeyRange.bound([id], [id, []]));
  await tx.objectStore('groups').delete(id);
}
