import { isObject } from '../../support/check.js';

/** Names a listener in a way that holds from one process to the next. */
export interface ListenerId {
  readonly app?: string;
  readonly name: string;
  /** Its place, from 0, among the listeners of that app and name, in order of registration. */
  readonly index: number;
}

/** What travels with a message in a lane. Notes are stored: a later version must keep these meanings. */
export interface Note {
  /** Absent if the message is for every listener that matches. */
  readonly listener?: ListenerId | undefined;
  /** A hash of the list in which the listener's `index` was counted. It is empty for a list of one. */
  readonly namesakes?: string | undefined;
  /** How often it has gone to all namesakes on its way here, because their list was another. */
  readonly spreads?: number | undefined;
  /** How many of that listener's runs have failed. */
  readonly failures?: number | undefined;
  /** `nothing` if the listener has not been offered the event. Otherwise its throttle, say, has let it in. */
  readonly reached?: 'nothing' | undefined;
  /** A hash of the known listeners among which it found no taker. */
  readonly refusedBy?: string | undefined;
  /** Someone asked for it to be run again. */
  readonly replayed?: true | undefined;
  /** It was copied from a redelivery, so the lane may have it already, and the events that followed it. */
  readonly repeated?: true | undefined;
}

const NO_NOTE: Note = {};

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

export const isListenerId = (value: unknown): value is ListenerId =>
  isObject(value) &&
  typeof value.name === 'string' &&
  isCount(value.index) &&
  (value.app === undefined || typeof value.app === 'string');

/** Leaves out whatever else the object has. */
export const idOf = ({ app, name, index }: ListenerId): ListenerId => ({ ...(app && { app }), name, index });

export const areNamesakes = (a: Omit<ListenerId, 'index'>, b: Omit<ListenerId, 'index'>): boolean =>
  a.name === b.name && a.app === b.app;

export const isSameListener = (a: ListenerId, b: ListenerId): boolean =>
  areNamesakes(a, b) && a.index === b.index;

export const writeNote = (note: Note): string => JSON.stringify({ version: 1, ...note });

/** A note that cannot be read counts as none, so the message goes to every listener and nothing is lost. */
export function readNote(text: string | undefined): Note {
  if (text === undefined) return NO_NOTE;
  try {
    const fields = JSON.parse(text) as Record<string, unknown>;
    const { listener, namesakes, spreads, failures, reached, refusedBy, replayed, repeated } = fields;
    return {
      ...(isListenerId(listener) && { listener }),
      ...(typeof namesakes === 'string' && { namesakes }),
      ...(isCount(spreads) && { spreads }),
      ...(isCount(failures) && { failures }),
      ...(reached === 'nothing' && { reached }),
      ...(typeof refusedBy === 'string' && { refusedBy }),
      ...(replayed === true && { replayed }),
      ...(repeated === true && { repeated }),
    };
  } catch {
    return NO_NOTE;
  }
}
