import type { BrokerTransport, Depth } from '../../broker/index.js';
import { formatCount } from '../counts.js';
import { CommandError } from '../errors.js';
import { printLine } from '../terminal.js';
import { withTransport, type SourceOptions } from '../transport-source.js';

export interface ActionOptions extends SourceOptions {
  json?: boolean;
  force?: boolean;
}

const LABELS: Record<keyof Depth, string> = {
  waiting: 'waiting',
  unacknowledged: 'unacknowledged',
  retrying: 'retrying',
  deadLetters: 'dead letters',
  oldestAgeMs: 'age of the oldest, in ms',
};

const describe = (depth: Depth): string[] =>
  (Object.entries(LABELS) as [keyof Depth, string][]).flatMap(([name, label]) =>
    depth[name] === undefined ? [] : `${label}: ${formatCount(depth[name])}`,
  );

type Action = (transport: BrokerTransport, group: string, options: ActionOptions) => Promise<void>;

const actions = {
  async depth(transport, _group, { json }) {
    const depth = await transport.depth();
    for (const line of json ? [JSON.stringify(depth)] : describe(depth)) printLine(line);
  },

  async declare(transport, group) {
    await transport.declareGroup();
    printLine(`Declared the group '${group}'`);
  },

  async delete(transport, group, { force }) {
    const depth = force ? {} : await transport.depth();
    if (Object.values(depth).some(Boolean)) {
      throw new CommandError(
        `The group '${group}' is not empty (${describe(depth).join(', ')}). Add --force to delete it all.`,
      );
    }
    await transport.deleteGroup();
    printLine(`Deleted the group '${group}'`);
  },
} satisfies Record<string, Action>;

export const act = (name: keyof typeof actions, options: ActionOptions): Promise<void> =>
  withTransport(options, (transport, group) => actions[name](transport, group, options));
