import { fault, type Mutant } from './plant.js';

const broker = (name: string, file: string, find: string, replace: string) =>
  fault(`broker: ${name}`, 'broker-at-least-once', `broker/${file}.ts`, find, replace);

const feed = (name: string, file: string, find: string, replace: string) =>
  fault(`broker: ${name}`, 'broker-at-least-once', `bus/feed/${file}.ts`, find, replace);

export const transportFaults: Mutant[] = [
  // Only what is done is acknowledged.
  broker(
    'acknowledged when one listener of two is done',
    'receive/open-messages',
    '--message.pending > 0 ||',
    '--message.pending !== (message.parts.length > 1 ? 1 : 0) ||',
  ),
  broker(
    'acknowledged when it should go back',
    'receive/open-messages',
    "result === 'unfinished' ? incoming.release?.() : incoming.ack()",
    'incoming.ack()',
  ),
  broker(
    'acknowledged when it is cut off',
    'receive/deliveries',
    "verdict === 'cutOff') this.#cutOff(part)",
    "verdict === 'cutOff') this.#done(part, true)",
  ),
  broker(
    'acknowledged in a window',
    'receive/deliveries',
    '// An operator is on the stack.',
    "if (stateOf(part) === 'kept') this.#peers.open.settle(part.message);\n    $&",
  ),
  broker(
    'acknowledged before its copy is stored',
    'receive/lanes/lane-writer',
    'await session.call(() => lanes.add(lane, copyOf(message, to, note)));',
    'this.#context.scheduler.schedule(() => session.tell(() => lanes.add(lane, copyOf(message, to, note))), 30);',
  ),
  broker(
    'a lost event is taken for done when it comes back',
    'receive/failures/returning',
    "state === 'done' && (fed.isFlow || !hasClaim(part))",
    '!isLive',
  ),
  feed(
    'an event that is withdrawn is reported as a drop by choice',
    'handover',
    "!isUnderWay(job)) job.settle('cancelled');",
    "!isUnderWay(job)) job.settle('debounced');",
  ),
  feed(
    'a retry gives way though no newer event has come',
    'leading',
    '(this.#standing.get(key) ?? this.#total) === 0',
    'true',
  ),

  // A known listener misses nothing.
  broker(
    'nothing is left for a listener that the process lacks',
    'receive/listeners/routes',
    'elsewhere.push(known);',
    ';',
  ),
  broker('a new pattern is not made known', 'known/roster-edits', '!fits(listed, pattern)', 'false'),
  broker('a former name is ignored', 'receive/listeners/recipients', 'formerly !== undefined', 'false'),
  broker(
    'an absence ends at once',
    'known/absences',
    'else if (!absence?.isReported) continue;',
    'else if (true) endEntry(known, 0);',
  ),
  broker(
    'namesakes are told apart by order after their list has changed',
    'receive/listeners/routes',
    'if (!first) return false;',
    'if (first || !first) return false;',
  ),
  broker(
    "namesakes' copies multiply during a deploy",
    'receive/listeners/routes',
    '(note.spreads ?? 0) + 1',
    '1',
  ),

  // A listener with room is not kept waiting.
  broker('a full listener holds up the others', 'receive/pacer', 'if (!membership.lanes ||', 'if (true ||'),
  broker(
    "a failing key's events fill its listener",
    'receive/listeners/recipient',
    'key && (this.ordered || keyRateLimit) ? new Map() : undefined',
    'undefined',
  ),

  // A key's order holds.
  broker(
    'an event overtakes its key in the lane',
    'receive/dispatcher',
    ' || this.#peers.writer.isBehind(recipient, message)',
    '',
  ),
  broker(
    'earlier events stay behind when a later one goes to the lane',
    'receive/lanes/lane-writer',
    'if (!recipient.ordered) return;',
    'return;',
  ),
  broker(
    "a lane's events have no line",
    'receive/lanes/lane-writer',
    'note: writeNote(note), line }',
    'note: writeNote(note), line: undefined }',
  ),
  broker(
    'a handler goes on without its key',
    'receive/failures/returning',
    "hasClaim(part) ? 'all' : 'waiting'",
    "'waiting'",
  ),
  broker(
    "a flow's events run while they are adrift",
    'receive/deliveries',
    "part.state === 'adrift') changes",
    'false) changes',
  ),

  // Retries and dead letters.
  feed('an old retry overwrites a newer event', 'leaders', 'leading?.isOvertaken(key)', 'false'),
  feed(
    'a batch that fails is not taken apart',
    'split',
    '?.items.length ?? 0) > 1',
    '?.items.length ?? 0) < 0',
  ),
  broker(
    'a flow takes a returning event from the top',
    'receive/dispatcher',
    'returning.has(message.event) ? returning.take(message, recipient) : undefined',
    'undefined',
  ),
  broker(
    "a lane's message goes to every listener",
    'receive/listeners/routes',
    'const here = everyone.here.filter(isAddressee);',
    'const here = everyone.here;',
  ),
  broker(
    'a delivery that is cut off uses an attempt',
    'receive/lanes/hand-back',
    'recipient.note({ failures })',
    'recipient.note({ failures: failures + 1 })',
  ),
  broker(
    "a listener's own maxDeliveries is ignored",
    'receive/failures/retries',
    'recipient.fed.options.maxDeliveries ?? ',
    '',
  ),
  broker(
    'a message that kills its process keeps coming',
    'receive/failures/suspects',
    'deaths < Math.min(MOST_DEATHS, this.#context.settings.maxDeliveries)',
    'true',
  ),
];
