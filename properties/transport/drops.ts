/*
 * Which losses a listener has chosen. The bus's word counts for nothing here: the values are watched where they
 * enter each step that may drop one, and a value is excused only if another gave that step a cause.
 */
import type { ListenerPlan } from './system.js';
import type { Value, World } from './world.js';

/** When a step may drop a value. Only values with the same key are rivals. */
export interface DropRule {
  /** It gives way to a rival that comes within this time, unless it has left by then. */
  replacedWithinMs?: number | undefined;
  /** It is refused if a rival came no longer ago than this. */
  refusedWithinMs?: number | undefined;
  /** It is refused while a rival has not left. */
  isExclusive?: boolean;
  /** Its retry gives way to any rival that has come since. */
  retryYields?: boolean;
}

interface Stay {
  readonly value: Value;
  readonly key: unknown;
  readonly time: number;
  hasBegun: boolean;
  hasLeft: boolean;
  isOvertaken: boolean;
}

const isSame = (a: Value, b: Value) => JSON.stringify(a) === JSON.stringify(b);
const has = (value: Value, event: number) => value.some((item) => item.event === event);

/** One step of one listener in one process. */
export class Watch {
  readonly #stays: Stay[] = [];

  constructor(
    private readonly drops: Drops,
    private readonly rule: DropRule,
    private readonly keyOf: ((value: Value) => unknown) | undefined,
  ) {}

  /** How many values have entered and not left. */
  get size() {
    return this.#stays.filter(({ hasLeft }) => !hasLeft).length;
  }

  enter(value: Value) {
    const { replacedWithinMs = -1, refusedWithinMs = -1, isExclusive, retryYields } = this.rule;
    const [key, time] = [this.keyOf?.(value), this.drops.world.clock.now()];
    for (const rival of this.#stays) {
      if (rival.key !== key) continue;
      const age = time - rival.time;
      const isReplaced = !rival.hasLeft && age <= replacedWithinMs;
      if (isSame(rival.value, value)) {
        if (isReplaced && this !== this.drops.options)
          this.drops.replacedCopies.push(...value.map(({ event }) => event));
        continue;
      }
      if (isReplaced) this.drops.excuse(rival.value);
      if (age <= refusedWithinMs || (isExclusive && !rival.hasLeft)) this.drops.excuse(value);
      rival.isOvertaken = !!retryYields;
    }
    this.#stays.push({ value, key, time, hasBegun: false, hasLeft: false, isOvertaken: false });
    this.excuseRetries();
  }

  /** The value's handler begins. Returns whether that is a retry which should have given way to a newer event. */
  begin(value: Value): boolean {
    const at = this.#stays.findLastIndex((stay) => isSame(stay.value, value));
    const own = this.#stays[at]!;
    const isNewer = ({ key, hasBegun, value: other }: Stay) =>
      key === own.key && hasBegun && !other.some(({ event }) => has(value, event));
    const isOutdated = own.hasBegun && !!this.rule.retryYields && this.#stays.slice(at).some(isNewer);
    own.hasBegun = true;
    return isOutdated;
  }

  /** Returns what to call when the value has left. A copy of it that enters meanwhile stays. */
  leaving(value: Value) {
    const stays = this.#stays.filter((stay) => isSame(stay.value, value));
    return () => stays.forEach((stay) => (stay.hasLeft = true));
  }

  /** The event's delivery has ended, so it is no longer a cause for dropping another. */
  forget(event: number) {
    const { replacedCopies } = this.drops;
    if (replacedCopies.includes(event)) return void replacedCopies.splice(replacedCopies.indexOf(event), 1);
    const inside = this.#stays.filter(
      ({ value, hasLeft }) => !hasLeft && value.every((item) => item.event === event),
    );
    // After a loss, a second copy of the event may be here too.
    for (const stay of inside) stay.hasLeft = stay === inside.find(({ value }) => isSame(value, stay.value));
  }

  excuseRetries() {
    for (const { value, isOvertaken } of this.#stays)
      if (isOvertaken && [...this.drops.failed].some((event) => has(value, event))) this.drops.excuse(value);
  }
}

/** The steps of one copy of a listener. */
export class Drops {
  /** The events that have failed in this copy. */
  readonly failed = new Set<number>();
  /** Events of which the pipe has replaced one copy by another. That delivery ends before it reaches the options. */
  readonly replacedCopies: number[] = [];
  /** The value whose handler is on the stack. */
  calling: Value | undefined;
  /** Everything from the end of its pipe to the end of its handler. */
  readonly options: Watch;
  readonly #watches: Watch[] = [];

  constructor(
    readonly world: World,
    private readonly listener: number,
    keyOf: ((value: Value) => unknown) | undefined,
  ) {
    const plan = world.system.listeners[listener]!;
    this.options = this.watch(ruleOfOptions(plan), keyOf);
  }

  watch(rule: DropRule, keyOf?: (value: Value) => unknown) {
    const watch = new Watch(this, rule, keyOf);
    this.#watches.push(watch);
    return watch;
  }

  excuse(value: Value) {
    for (const { event, part } of value) this.world.fate(event, this.listener).droppable.add(part);
  }

  /** A handler that unsubscribes its own listener chooses to lose the values that its event has yet to emit. */
  excuseRest() {
    for (const { event, part } of this.calling ?? [])
      for (const [at, digit] of part.split('').entries())
        if (digit === '0') this.excuse([{ event, part: `${part.slice(0, at)}1` }]);
  }

  fail(event: number) {
    this.failed.add(event);
    for (const watch of this.#watches) watch.excuseRetries();
  }
}

function ruleOfOptions({ options: { mode, debounceMs, throttleMs, maxQueued } }: ListenerPlan): DropRule {
  const isCrowdedOut = mode === 'single' || maxQueued !== undefined;
  // A value that waits out its debounce can be overtaken, and then meets the mode as the later of the two.
  const mayBeOvertaken = debounceMs !== undefined && (isCrowdedOut || mode === 'restart');
  return {
    replacedWithinMs: mode === 'restart' || mayBeOvertaken ? Infinity : debounceMs,
    refusedWithinMs: throttleMs,
    isExclusive: isCrowdedOut || mayBeOvertaken,
    retryYields: mode === 'restart' || debounceMs !== undefined,
  };
}
