import { isObject } from '../../support/check.js';
import type { GroupRecord, GroupState } from '../adapter.js';
import { RefusedError } from '../errors.js';
import { isListenerId, type ListenerId } from './note.js';

/** The lane of the events that no known listener has been found for. */
export const SET_ASIDE = 'set-aside';

/** What the group's record and a process's announcement both say of a listener. */
export interface Described extends ListenerId {
  patterns: readonly string[];
  /** The names that it also answers to. */
  formerly?: readonly ListenerId[] | undefined;
  /** It is `queued`. */
  ordered?: true | undefined;
}

export interface KnownListener extends Described {
  readonly lane: string;
  /** Something may have been put in its lane. No process reads a lane before that. */
  used?: true | undefined;
  /** How long the group has run without it. */
  absentMs?: number | undefined;
  /** When its lane stopped taking events. */
  endedAt?: number | undefined;
}

/** A command for the process whose line a failure blocks. */
export interface Unblocking extends Omit<ListenerId, 'index'> {
  readonly serial: number;
  readonly action: 'retry' | 'dead-letter';
  readonly key?: string | undefined;
}

/** The text of a group's record. It is stored: a later version must keep these meanings. */
export interface Roster {
  readonly version: 1;
  /** Rises with each lane and command, so that no name is used twice. */
  serial: number;
  listeners: KnownListener[];
  /** 0 until something is set aside. Raising it makes the processes look through that lane again. */
  setAside: number;
  /** The latest few. */
  commands: Unblocking[];
}

/** The head of a `queued` line, which has failed and waits for its retry. */
export interface BlockedLine {
  /** The listener's `key` for it, as text. */
  readonly key?: string;
  readonly eventId: string;
  readonly topic: string;
  readonly error: string;
  readonly failures: number;
  /** The time of its first failure in this process. */
  readonly since: number;
}

/** One process's copy of a listener. An announcement is a list of these. */
export interface Copy extends Described {
  readonly paused?: true | undefined;
  readonly retrying?: number | undefined;
  readonly blocked?: readonly BlockedLine[] | undefined;
}

export interface Announcement {
  readonly member: string;
  readonly listeners: readonly Copy[];
}

const isDescribed = (value: unknown): boolean =>
  isListenerId(value) && Array.isArray(Reflect.get(value, 'patterns'));

function parse(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) && Array.isArray(value.listeners) && value.listeners.every(isDescribed)
      ? value
      : undefined;
  } catch {
    return undefined;
  }
}

/** Throws if it cannot be read, since to go on without the list would lose events. Each call makes a new copy. */
export function readRoster(record: GroupRecord | undefined): Roster {
  if (!record) return { version: 1, serial: 0, listeners: [], setAside: 0, commands: [] };
  const roster = parse(record.text);
  if (roster?.version === 1) return roster as unknown as Roster;
  throw new RefusedError("the group's list of listeners is damaged, or was written by a later version");
}

/** The record that is to follow `previous`. */
export const writeRoster = (roster: Roster, previous: GroupRecord | undefined): GroupRecord => ({
  revision: (previous?.revision ?? 0) + 1,
  text: JSON.stringify(roster),
  ordered: roster.listeners.filter((known) => known.ordered && isOpen(known)).map(({ lane }) => lane),
});

/** The listeners that the live members have, apart from the member `except`. */
export const readCopies = ({ members }: GroupState, except?: string): Copy[] =>
  members.flatMap((text) => {
    const announcement = parse(text) as Announcement | undefined;
    return announcement && announcement.member !== except ? announcement.listeners : [];
  });

/** Whether its lane still takes events. */
export const isOpen = ({ endedAt }: KnownListener): boolean => endedAt === undefined;
