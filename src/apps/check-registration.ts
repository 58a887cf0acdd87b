import type { ListenerOptions } from '../bus/index.js';
import { checkListenerOptions } from '../bus/options.js';
import { aBoolean, aFunction, aHandler, anObject, check, milliseconds, type Rule } from '../support/check.js';

const isText = (value: unknown): value is string => typeof value === 'string';

const aPattern = (example: string): Rule => [
  `'${example}', in which * stands for any run of characters`,
  (value) => isText(value) && /^[^\s,]*[.*][^\s,]*$/.test(value),
];

export const anEntityPattern = aPattern('domain.name');
export const aServicePattern = aPattern('domain.service');

const aRequiredName: Rule = [
  "given, as a non-empty string: { name: 'smoke' }",
  (value) => isText(value) && value !== '',
];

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
