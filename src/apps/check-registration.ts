import type { ListenerOptions } from '../bus/index.js';
import { checkListenerOptions } from '../bus/options.js';
import { jsonFlaw } from '../broker/wire/json-check.js';
import {
  aBoolean,
  aFunction,
  aHandler,
  aName,
  anObject,
  check,
  checkOptions,
  milliseconds,
  type Rule,
} from '../support/check.js';

const isText = (value: unknown): value is string => typeof value === 'string';

const aPattern = (example: string): Rule => [
  `'${example}', in which * stands for any run of characters`,
  (value) => isText(value) && /^[^\s,]*[.*][^\s,]*$/.test(value),
];

const anEntityPattern = aPattern('domain.name');
export const aServicePattern = aPattern('domain.service');

export function entityPatternsFrom(call: string, entities: unknown): string[] {
  const patterns: unknown[] = Array.isArray(entities) ? entities : [entities];
  if (patterns.length === 0) throw new TypeError(`${call}: the list of entities is empty`);
  for (const pattern of patterns) check(call, 'the entity pattern', pattern, anEntityPattern);
  return [...patterns] as string[];
}

const aRequiredName: Rule = [
  "given, as a non-empty string: { name: 'smoke' }",
  (value) => isText(value) && value !== '',
];

export const aGrace: Rule = ['milliseconds, 0 or more', (value) => typeof value === 'number' && value >= 0];

export const anOffset: Rule = [
  'milliseconds, of less than a day before or after',
  (value) => typeof value === 'number' && Math.abs(value) < 86_400_000,
];

const changeRules = (match: Rule): Record<string, Rule> => ({
  changedFrom: match,
  changedTo: match,
  while: aFunction,
  forMs: milliseconds(0),
  immediate: aBoolean,
  everyTransition: aBoolean,
});

export const stateChangeRules = changeRules([
  'a string (every state is text), a non-empty list of strings, or a function',
  (value) =>
    isText(value) ||
    typeof value === 'function' ||
    (Array.isArray(value) && value.length > 0 && value.every(isText)),
]);

export const attributeChangeRules = changeRules([
  'a value, a non-empty list of values, or a function',
  (value) => !Array.isArray(value) || value.length > 0,
]);

/** Checks at the call, even when the listener joins the bus later. */
export function checkRegistration(
  call: string,
  { handler, options = {} }: { handler: unknown; options: unknown },
  moreRules: Record<string, Rule> = {},
): void {
  check(call, 'handler', handler, aHandler);
  check(call, 'options', options, anObject);
  const given = options as ListenerOptions<never>;
  check(call, 'name', given.name, aRequiredName);
  checkListenerOptions(call, given, { ...moreRules, app: ['left out, since the host sets it', () => false] });
}

export function checkChangeRegistration(
  call: string,
  given: { handler: unknown; options: unknown },
  rules: Record<string, Rule>,
): void {
  checkRegistration(call, given, rules);
  const { while: test, changedFrom, changedTo } = given.options as Record<string, unknown>;
  if (test && (changedFrom !== undefined || changedTo !== undefined)) {
    throw new TypeError(`${call}: while stands in place of changedFrom and changedTo; leave those out`);
  }
}

const MAX_TIMER_DATA = 2 ** 16;

export function checkPublishAt(date: unknown, topic: unknown, data: unknown, options: unknown = {}): void {
  check('publishAt', 'the date', date, [
    'a valid Date',
    (value) => value instanceof Date && !Number.isNaN(value.getTime()),
  ]);
  check('publishAt', 'topic', topic, aName);
  checkOptions('publishAt', options as { name?: string }, { name: aRequiredName });
  check('publishAt', 'name', (options as { name?: string }).name, aRequiredName);
  const flaw = jsonFlaw(data, MAX_TIMER_DATA);
  if (flaw) throw new TypeError(`publishAt: the data must be JSON of up to 64 kB: ${flaw}`);
}
