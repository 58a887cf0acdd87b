import { filter, fromEvent, map, merge, type Observable } from 'rxjs';
import type { BusEvent } from '../../../bus/events.js';
import { aName, isObject, type Rule } from '../../../support/check.js';

/** A `BroadcastChannel`, a `MessagePort`, a `Worker` or a worker's `self`, of a browser or of Node. */
export type BridgePort = { postMessage(message: unknown): void } & (
  { addEventListener: unknown } | { addListener: unknown }
);

/** An event on its way between buses. */
export interface Parcel {
  readonly event: BusEvent;
  /** Names one publish. The event's id cannot, since a publisher may use an id twice. */
  readonly stamp: string;
  /** The buses that it has been on. */
  readonly via: readonly string[];
}

export type Message =
  | { type: 'broadcast'; parcel: Parcel }
  /** The bridge `from` takes `window` unanswered events at a time. With 0, it takes no more. */
  | { type: 'hello'; from: string; window: number }
  | { type: 'event'; from: string; to: string; number: number; parcel: Parcel }
  | { type: 'done'; to: string; number: number };

/** The version of the messages above. It also tells them from whatever else a port carries. */
const PROTOCOL = 1;

export const aPort: Rule = [
  "a BroadcastChannel, a MessagePort, a Worker or a worker's self",
  (port) =>
    isObject(port) &&
    typeof port.postMessage === 'function' &&
    typeof (port.addEventListener ?? port.addListener) === 'function' &&
    // Any site can post to a window.
    port.window !== port,
];

export const isBroadcast = (port: BridgePort): boolean =>
  typeof BroadcastChannel === 'function' && port instanceof BroadcastChannel;

export const post = (port: BridgePort, message: Message): void =>
  port.postMessage({ headgate: PROTOCOL, ...message });

const isParcel = (parcel: unknown): boolean =>
  isObject(parcel) &&
  Array.isArray(parcel.via) &&
  isObject(parcel.event) &&
  [parcel.stamp, parcel.event.topic, parcel.event.id].every(aName[1]);

function isMessage(message: unknown): message is Message {
  if (!isObject(message) || message.headgate !== PROTOCOL) return false;
  if (message.type === 'hello') return aName[1](message.from) && Number.isSafeInteger(message.window);
  return message.type === 'done' || isParcel(message.parcel);
}

/** Headgate's messages among those that arrive. */
export function messagesOf(port: BridgePort): Observable<Message> {
  // A browser's MessagePort delivers nothing until it is started.
  (port as Partial<MessagePort>).start?.();
  return fromEvent<MessageEvent>(port as MessagePort, 'message').pipe(
    // Node's Worker is an EventEmitter, which gives the message with no event around it.
    map((event): unknown => ('addEventListener' in port ? event.data : event)),
    filter(isMessage),
  );
}

/** Emits when the port says that it is closed, as Node's do. */
export const closingOf = (port: BridgePort): Observable<unknown> =>
  merge(fromEvent(port as MessagePort, 'close'), fromEvent(port as MessagePort, 'exit'));
