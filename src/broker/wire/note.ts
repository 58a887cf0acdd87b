import type { Reached } from '../../engine/ticket.js';
import { isObject } from '../../support/check.js';

/** Names a listener in a way that holds from one process to the next. */
export interface ListenerId {
  readonly app?: string;
  readonly name: string;
  /** Its place, from 0, among the listeners of that app and name, in order of registration. */
  readonly index: number;
}

/** What travels with a postponed message. Notes are stored: a later version must keep these meanings. */
export interface RedeliveryNote {
  /** Absent if the message is for every listener that matches. */
  readonly listener?: ListenerId;
  /** How many of that listener's runs have failed. */
  readonly failures?: number;
  /** How far it got with that listener. The default is `handler`. */
  readonly reached?: Reached | 'nothing';
  /** How often in a row it has found no listener. */
  readonly setAside?: number;
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

export const isListenerId = (value: unknown): value is ListenerId =>
  isObject(value) &&
  typeof value.name === 'string' &&
  isCount(value.index) &&
  (value.app === undefined || typeof value.app === 'string');

export const isSameListener = (a: ListenerId, b: ListenerId): boolean =>
  a.name === b.name && a.index === b.index && a.app === b.app;

/** Absent if the message is as good as new to its listeners. */
export const reachOf = ({ listener, reached = 'handler' }: RedeliveryNote): Reached | undefined =>
  listener && reached !== 'nothing' ? reached : undefined;

export const writeRedeliveryNote = (note: RedeliveryNote): string => JSON.stringify({ version: 1, ...note });

/** A note that cannot be read counts as none, so the message goes to every listener and nothing is lost. */
export function readRedeliveryNote(text: string | undefined): RedeliveryNote {
  if (text === undefined) return {};
  try {
    const { listener, failures, reached, setAside } = JSON.parse(text) as Record<string, unknown>;
    return {
      ...(isListenerId(listener) && { listener }),
      ...(isCount(failures) && { failures }),
      ...((reached === 'nothing' || reached === 'listener') && { reached }),
      ...(isCount(setAside) && { setAside }),
    };
  } catch {
    return {};
  }
}
