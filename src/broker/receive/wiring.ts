import { openFeed } from '../../bus/feed/feed.js';
import type { Feed, FeedWatcher } from '../../bus/feed/types.js';
import { internalsOf } from '../../bus/internals.js';
import type { BrokerContext } from '../context.js';
import { KnownListeners } from '../known/known-listeners.js';
import type { Changes } from './changes.js';
import { Deliveries } from './deliveries.js';
import { Dispatcher } from './dispatcher.js';
import { HandBack } from './lanes/hand-back.js';
import { Isolation } from './failures/isolation.js';
import { LaneWriter } from './lanes/lane-writer.js';
import { LetterWriter, type Standing } from './failures/letter-writer.js';
import type { Part } from './message.js';
import { OpenMessages } from './open-messages.js';
import { Pacer } from './pacer.js';
import type { Recipient } from './listeners/recipient.js';
import { Recipients } from './listeners/recipients.js';
import { Retries } from './failures/retries.js';
import { Returning } from './failures/returning.js';
import { Routes } from './listeners/routes.js';
import { Suspects } from './failures/suspects.js';

/** What the pieces tell the receiver, and ask of it. */
interface Hooks extends Pick<FeedWatcher<Part>, 'joined' | 'left'>, Standing {
  readonly rosterChanged: () => void;
  readonly overflowStored: (recipient: Recipient) => void;
}

/** The pieces of a receiver, which outlast its connections. */
export interface Wiring {
  readonly feed: Feed<Part>;
  readonly recipients: Recipients;
  readonly known: KnownListeners;
  readonly routes: Routes;
  readonly suspects: Suspects;
  readonly open: OpenMessages;
  readonly writer: LaneWriter;
  readonly letters: LetterWriter;
  readonly handBack: HandBack;
  readonly retries: Retries;
  readonly returning: Returning;
  readonly isolation: Isolation;
  readonly dispatcher: Dispatcher;
  readonly pacer: Pacer;
}

/** Each piece is given only those above it. A callback is the one way back. */
export function wire(context: BrokerContext, bus: object, changes: Changes, hooks: Hooks): Wiring {
  const { backlog } = internalsOf(bus);
  const feed = openFeed<Part>(bus, {
    joined: hooks.joined,
    left: hooks.left,
    changed: () => changes.announce(),
    mayRun: ({ tag }, place): boolean => deliveries.mayRun(tag, place),
    moved: ({ tag }): void => deliveries.moved(tag),
    ended: ({ tag }, ended): void => deliveries.ended(tag, ended),
    released: (failure): void => retries.endPause(failure),
    failed: (failure): boolean => deliveries.failed(failure),
  });
  const recipients = new Recipients(context, backlog, (): void => known.update());
  const known = new KnownListeners(context, {
    copies: () => recipients.copies(),
    changed: hooks.rosterChanged,
  });
  const routes = new Routes(context, known, recipients, feed);
  const suspects = new Suspects(context);
  const open = new OpenMessages(context, changes, (message) => suspects.acknowledged(message));
  const onCutOff = (part: Part): void => handBack.add(part);
  const writer = new LaneWriter(context, {
    open,
    known,
    recipients,
    changes,
    onCutOff,
    onOverflowStored: hooks.overflowStored,
  });
  const letters = new LetterWriter(context, open, changes, hooks);
  const handBack = new HandBack(open, writer, recipients);
  const retries = new Retries(context, { writer, letters, recipients });
  const returning = new Returning(context, backlog, (part): void => deliveries.resume(part));
  const isolation = new Isolation(context, { suspects, open, letters, changes });
  const shared = { feed, recipients, routes, open, writer, letters, handBack, retries, returning, isolation };
  const deliveries = new Deliveries({ ...shared, changes });
  const dispatcher = new Dispatcher(context, { ...shared, deliveries });
  const pacer = new Pacer(context, { ...shared, dispatcher, changes });
  return { ...shared, known, suspects, dispatcher, pacer };
}
