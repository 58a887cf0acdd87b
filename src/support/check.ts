/** What a value must be: in words, and as a test. */
export type Rule = readonly [allowed: string, test: (value: unknown) => boolean];

/** A rule for every option of `Options`, so that the compiler notices a missing one. */
export type Rules<Options> = Record<keyof Options, Rule>;

export const isObject = (value: unknown): value is Record<PropertyKey, unknown> =>
  typeof value === 'object' && value !== null;

export const anObject: Rule = ['an object', isObject];
export const aFunction: Rule = ['a function', (value) => typeof value === 'function'];
/** Calling a generator function does not run its body, so its work would be counted and never done. */
export const aHandler: Rule = [
  'a function, and no generator',
  (value) => typeof value === 'function' && !Object.prototype.toString.call(value).includes('Generator'),
];
export const aBoolean: Rule = ['true or false', (value) => typeof value === 'boolean'];
export const aName: Rule = ['a non-empty string', (value) => typeof value === 'string' && value !== ''];

export const wholeNumber = (min: number): Rule => [
  `a whole number, ${min} or more`,
  (value) => Number.isSafeInteger(value) && (value as number) >= min,
];

/** Past 2^31 - 1 ms, about 24 days, a JavaScript timer fires at once. */
export const milliseconds = (min: number): Rule => [
  `milliseconds from ${min} to 2147483647`,
  (value) => typeof value === 'number' && value >= min && value < 2 ** 31,
];

export const oneOf = (...names: string[]): Rule => [
  `one of '${names.join("', '")}'`,
  (value) => names.includes(value as string),
];

export const orNull = ([allowed, test]: Rule): Rule => [
  `${allowed}, or null for no limit`,
  (value) => value === null || test(value),
];

export const withMethod = (allowed: string, ...methods: string[]): Rule => [
  allowed,
  (value) => isObject(value) && methods.every((method) => typeof value[method] === 'function'),
];

/** Users' text for a message, cut so that an error stays small whatever it names. */
export const quote = (text: string): string => `'${text.length > 200 ? `${text.slice(0, 200)}…` : text}'`;

function show(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  return value === Object(value) ? `a value of type ${typeof value}` : String(value);
}

/** Throws a TypeError that names the call, the value and what is allowed. */
export function check(call: string, name: string, value: unknown, rule: Rule): void {
  if (!rule[1](value)) throw new TypeError(`${call}: ${name} must be ${rule[0]}; got ${show(value)}`);
}

/** Checks each option that is set, and refuses one that has no rule. */
export function checkOptions<Options extends object>(
  call: string,
  options: Options,
  rules: Rules<Options>,
): void {
  check(call, 'options', options, anObject);
  for (const name in options) {
    if (!Object.hasOwn(rules, name)) {
      throw new TypeError(`${call}: unknown option '${name}'; allowed: ${Object.keys(rules).join(', ')}`);
    }
    if (options[name] !== undefined) check(call, name, options[name], rules[name]);
  }
}

export const aScheduler: Rule = /* @__PURE__ */ withMethod('an RxJS SchedulerLike', 'schedule', 'now');

/** `checkOptions`, where the options that `required` names may not be left out. */
export function checkRequired<Options extends object>(
  call: string,
  options: Options,
  rules: Rules<Options>,
  ...required: (keyof Options & string)[]
): void {
  checkOptions(call, options, rules);
  for (const name of required) check(call, name, options[name], rules[name]);
}

export const aSignal: Rule = /* @__PURE__ */ withMethod('an AbortSignal', 'addEventListener');
