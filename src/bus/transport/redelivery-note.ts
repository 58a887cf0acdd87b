import { isObject } from '../../support/check.js';

/** Names a listener in a way that holds from one process to the next. */
export interface ListenerId {
  readonly app?: string;
  readonly name: string;
  /** Its place, from 0, among the listeners of that app and name, in order of registration. */
  readonly index: number;
}

/** One listener's part of a message that is still to be done. */
export interface Debt {
  readonly listener: ListenerId;
  /** How many of its runs have failed. */
  readonly failures: number;
}

/** What travels with a postponed message. Notes are stored: a later version must keep these meanings. */
export interface RedeliveryNote {
  /** Absent if the message is for every listener that matches. */
  readonly debts?: readonly Debt[];
  /** How often it has found no listener. */
  readonly setAside?: number;
}

const isCount = (value: unknown): boolean => Number.isInteger(value) && (value as number) >= 0;

export const isListenerId = (value: unknown): value is ListenerId =>
  isObject(value) &&
  typeof value.name === 'string' &&
  isCount(value.index) &&
  (value.app === undefined || typeof value.app === 'string');

const isDebt = (value: unknown): value is Debt =>
  isObject(value) && isListenerId(value.listener) && isCount(value.failures);

export const writeRedeliveryNote = (note: RedeliveryNote): string => JSON.stringify({ version: 1, ...note });

/** A note that cannot be read counts as none, so the message goes to every listener and nothing is lost. */
export function readRedeliveryNote(text: string | undefined): RedeliveryNote {
  if (text === undefined) return {};
  try {
    const { debts, setAside } = JSON.parse(text) as Record<string, unknown>;
    return {
      ...(Array.isArray(debts) && debts.length > 0 && debts.every(isDebt) && { debts }),
      ...(isCount(setAside) && { setAside: setAside as number }),
    };
  } catch {
    return {};
  }
}
