import type { Lanes } from '../adapter.js';
import { readCopies, readRoster, writeRoster, type Copy, type Roster } from '../wire/record.js';

/** Changes the group's record. `edit` is called again, on a fresh copy, whenever another process saves first. */
export async function editRoster<T>(lanes: Lanes, edit: (roster: Roster, live: Copy[]) => T): Promise<T> {
  for (;;) {
    const state = await lanes.read();
    const roster = readRoster(state.record);
    const result = edit(roster, readCopies(state));
    const record = writeRoster(roster, state.record);
    if (record.text === state.record?.text || (await lanes.save(record))) return result;
  }
}
