import type { BrokerTransport, DeadLetter, DeadLetterFilter } from '../../broker/index.js';
import { counted } from '../counts.js';
import { CommandError } from '../errors.js';
import { printLine } from '../terminal.js';
import { withTransport, type SourceOptions } from '../transport-source.js';

export interface ActionOptions extends SourceOptions, Omit<DeadLetterFilter, 'ids'> {
  id?: string[];
  offset?: number;
  limit?: number;
  json?: boolean;
  allListeners?: boolean;
}

/** JSON escapes the low control characters only, and a terminal obeys the high ones too. */
function printJson({ body, ...letter }: DeadLetter): void {
  const text = JSON.stringify(
    letter.event ? letter : { ...letter, bodyBase64: Buffer.from(body).toString('base64') },
  );
  printLine(
    text.replace(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

function printText({ id, event, time, attempts, error }: DeadLetter): void {
  printLine(`${id}  ${event?.topic ?? '(not an event)'}  ${new Date(time).toJSON()}  attempts: ${attempts}`);
  for (const line of error.split('\n')) printLine(`    ${line}`);
}

function requireAll(asked: readonly string[] | undefined, taken: string[], what: string): void {
  const found = new Set(taken);
  const missing = asked?.filter((id) => !found.has(id)) ?? [];
  if (missing.length > 0) throw new CommandError(`No ${what} has the id ${missing.join(', ')}`);
}

type Action = (transport: BrokerTransport, filter: DeadLetterFilter, options: ActionOptions) => Promise<void>;

/** Finding nothing must not hide a mistyped name. `depth` is refused for a group that does not exist. */
async function requireGroup(transport: BrokerTransport, found: number): Promise<void> {
  if (found === 0) await transport.depth();
}

const actions = {
  async list(transport, filter, { offset, limit, json }) {
    const letters = await transport.deadLetters.list({ ...filter, offset, limit });
    await requireGroup(transport, letters.length);
    letters.forEach(json ? printJson : printText);
    if (json) return;
    const which = letters.length !== limit ? '' : offset ? 'The next ' : 'The first ';
    printLine(`${which}${counted(letters.length, 'dead letter')} of the group '${transport.group}'`);
  },

  async count(transport, filter) {
    const count = await transport.deadLetters.count(filter);
    await requireGroup(transport, count);
    printLine(String(count));
  },

  async replay(transport, filter, { allListeners }) {
    const sent = await transport.deadLetters.replay({ ...filter, allListeners });
    await requireGroup(transport, sent.length);
    printLine(`Replayed ${counted(sent.length, 'dead letter')} to the group '${transport.group}'`);
    requireAll(filter.ids, sent, 'dead letter that holds an event');
  },

  async discard(transport, filter) {
    if (!Object.values(filter).some(Boolean)) {
      throw new CommandError('Say which letters to discard, with --id, --source, --topic or --listener');
    }
    const removed = await transport.deadLetters.discard(filter);
    await requireGroup(transport, removed.length);
    printLine(`Discarded ${counted(removed.length, 'dead letter')} of the group '${transport.group}'`);
    requireAll(filter.ids, removed, 'dead letter');
  },
} satisfies Record<string, Action>;

export function act(name: keyof typeof actions, options: ActionOptions): Promise<void> {
  const { id: ids, source, topic, listener } = options;
  return withTransport(options, (transport) =>
    actions[name](transport, { ids, source, topic, listener }, options),
  );
}
