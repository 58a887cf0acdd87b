import type { Commit } from './driver.js';
import type { Range, Ranges } from './ranges.js';

/** A broker's default limit for the text beside an offset. */
const MAX_METADATA = 4096;

/**
 * What a commit says of a partition. Kafka has neither single acknowledgements nor delivery counts, so the
 * offset is that of the oldest unfinished message, and the text beside it has the rest. It is stored: a later
 * version must keep these meanings.
 *
 *     offset 10, {"readers":1,"suspects":[],"finished":"4.3+2"}
 *
 * `finished` lists the runs of finished offsets, in base 36. One unfinished offset comes before each run, or as
 * many as stand before its `+`. So here 11 to 14, 18 and 19 are finished.
 */
export interface Bookmark {
  /** The last range has no end. */
  readonly unfinished: Ranges;
  /** How many members in a row have read from this offset on, and have not left in good order. */
  readonly readers: number;
  /** The counts of the messages that were run alone. */
  readonly suspects: readonly (readonly [id: string, count: number])[];
}

const RUN = /^([0-9a-z]{1,10}\+)?[0-9a-z]{1,10}$/;

const isCount = (entry: unknown): entry is [string, number] =>
  Array.isArray(entry) && typeof entry[0] === 'string' && typeof entry[1] === 'number';

/** Another program may have committed any text. */
function fieldsOf(metadata: Commit['metadata']): Record<string, unknown> {
  try {
    return { ...(JSON.parse(metadata ?? '') as object) };
  } catch {
    return {};
  }
}

/** With no commit, everything is unfinished. */
export function readBookmark(commit: Commit | undefined): Bookmark {
  const { readers, suspects, finished } = fieldsOf(commit?.metadata);
  const runs = typeof finished === 'string' ? finished.split('.') : [];
  const unfinished: Range[] = [];
  let from = commit?.offset ?? 0;
  for (const run of runs.every((text) => RUN.test(text)) ? runs : []) {
    const lengths = run.split('+').map((digits) => parseInt(digits, 36));
    const until = from + (lengths.at(-2) ?? 1);
    unfinished.push([from, until]);
    from = until + lengths.at(-1)!;
  }
  return {
    unfinished: [...unfinished, [from, Infinity]],
    readers: typeof readers === 'number' ? readers : 0,
    suspects: Array.isArray(suspects) ? suspects.filter(isCount) : [],
  };
}

/** Runs that do not fit are left out, so their messages would come again. */
export function writeBookmark({
  unfinished,
  readers,
  suspects,
}: Bookmark): Pick<Commit, 'offset' | 'metadata'> {
  const runs: string[] = [];
  let room = MAX_METADATA - JSON.stringify({ readers, suspects, finished: '' }).length;
  for (let index = 1; index < unfinished.length; index++) {
    const [from, until] = unfinished[index - 1]!;
    const before = until - from === 1 ? '' : `${(until - from).toString(36)}+`;
    const run = before + (unfinished[index]![0] - until).toString(36);
    if ((room -= run.length + 1) < 0) break;
    runs.push(run);
  }
  return {
    offset: unfinished[0]![0],
    metadata: JSON.stringify({ readers, suspects, finished: runs.join('.') || undefined }),
  };
}
