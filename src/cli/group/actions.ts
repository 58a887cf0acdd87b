import type { BrokerTransport, Depth, ListenerDepth, UnblockOptions } from '../../broker/index.js';
import { describeListener } from '../../broker/reporter.js';
import { formatCount } from '../counts.js';
import { CommandError } from '../errors.js';
import { printLine } from '../terminal.js';
import { withTransport, type SourceOptions } from '../transport-source.js';

export interface ActionOptions extends SourceOptions {
  json?: boolean;
  force?: boolean;
  listener?: string;
  app?: string;
  key?: string;
  action?: UnblockOptions['action'];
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

/** What producers and handlers wrote is shown as JSON, so that it cannot forge a line. */
const describeLane = (listener: ListenerDepth): string[] => [
  `listener ${describeListener(listener)}${listener.index > 0 ? ` #${listener.index + 1}` : ''}: ` +
    [listener.state, `patterns: ${JSON.stringify(listener.patterns)}`, ...describe(listener)].join(', '),
  ...listener.blocked.map(
    ({ key, eventId, failures, error }) =>
      `  blocked${key === undefined ? '' : ` at the key ${JSON.stringify(key)}`} by ${JSON.stringify(eventId)}, ` +
      `failures: ${failures}, error: ${JSON.stringify(error)}`,
  ),
];

type Action = (transport: BrokerTransport, group: string, options: ActionOptions) => Promise<void>;

const actions = {
  async depth(transport, _group, { json }) {
    const depth = await transport.depth();
    for (const line of json
      ? [JSON.stringify(depth)]
      : [...describe(depth), ...(depth.listeners ?? []).flatMap(describeLane)])
      printLine(line);
  },

  async declare(transport, group) {
    await transport.declareGroup();
    printLine(`Declared the group '${group}'`);
  },

  async delete(transport, group, { force }) {
    const depth: Depth = force ? {} : await transport.depth();
    if (depth.waiting || depth.unacknowledged || depth.retrying || depth.deadLetters) {
      throw new CommandError(
        `The group '${group}' is not empty (${describe(depth).join(', ')}). Add --force to delete it all.`,
      );
    }
    await transport.deleteGroup();
    printLine(`Deleted the group '${group}'`);
  },

  async forget(transport, _group, { listener, app }) {
    await transport.forgetListener(listener!, { app });
    printLine(
      `Forgot the absent listener ${describeListener({ name: listener!, app })}. ` +
        'Its lane is discarded, unless it still runs with other patterns',
    );
  },

  async unblock(transport, _group, { listener, app, key, action }) {
    const count = await transport.unblock(listener!, { action: action!, app, key });
    printLine(`Told the group. Blocked lines that it had reported: ${formatCount(count)}`);
  },
} satisfies Record<string, Action>;

export const act = (name: keyof typeof actions, options: ActionOptions): Promise<void> =>
  withTransport(options, (transport, group) => actions[name](transport, group, options));
