import type { BusEvent, Flow, HandlerContext, ListenerOptions, StreamItem } from 'headgate';
import { Observable } from 'rxjs';
import { ensureSame } from '../claim.js';
import { eventsIn, firstIn, operatorsOf, type Piped } from './pipes.js';
import { perform, PERMANENT, PLANNED, play } from './script.js';
import { keyOf, verdict } from './system.js';
import type { Attempt, Events, Member, Sent } from './trace.js';
import type { World } from './world.js';

type Event = BusEvent<Sent>;
type Context = HandlerContext<Events>;

/** Puts a generated listener on the bus, and returns the function that removes it. */
export function attach(world: World, member: Member): () => void {
  const { pattern, kind, pipe } = member.spec;
  const options = optionsOf(world, member);
  if (kind === 'stream') {
    const controller = new AbortController();
    const items = world.bus.stream(pattern, { ...options, signal: controller.signal });
    void read(world, member, items);
    return () => controller.abort(PLANNED);
  }
  const handler = { plain, observable, async: promised }[kind];
  const handle = (value: Piped, ctx: Context) => handler(world, member, value, ctx);
  const subscription = pipe
    ? operatorsOf(world, member)
        .reduce(
          (flow, operator) => flow.pipe(operator),
          world.bus.from(pattern) as Flow<Piped, Events, Event>,
        )
        .listen(handle, options)
    : world.bus.on(pattern, handle, options);
  return () => subscription.unsubscribe();
}

function optionsOf(world: World, member: Member): ListenerOptions<Piped, Event> {
  const {
    pattern: _p,
    kind: _k,
    script: _s,
    heedsSignal: _h,
    late: _l,
    pipe,
    pauses,
    hookThrows,
    reaction,
    where,
    key,
    ...same
  } = member.spec;
  const options: ListenerOptions<Piped, Event> = { ...same, name: member.name };
  if (pauses) options.pauseWhile = pausesOf(world, member, pauses);
  const react = (from: string, cause: Sent) => {
    if (reaction?.from !== from) return;
    const actor = {
      path: `${cause.path}>${from}`,
      cause,
      publish: world.bus.publish,
      sleep: () => Promise.resolve(),
    };
    play(perform(world, [reaction.action], actor));
  };
  if (where || reaction?.from === 'where' || (world.options.watchReach && !pipe)) {
    options.where = (value) => {
      const data = firstIn(value);
      react('where', data);
      world.reached(member, data);
      if (where === 'throws on 3' && data.value === 3) throw PLANNED;
      return verdict(member.spec, data.value) !== 'rejected';
    };
  }
  if (key) {
    options.key = (value) => {
      const data = firstIn(value);
      if (key === 'throws on 2' && data.value === 2) throw PLANNED;
      return world.keys[keyOf(member.spec, data.value)];
    };
  }
  if (hookThrows || reaction?.from === 'onError') {
    options.onError = (_, { event }) => {
      world.reportedErrors++;
      react('onError', event.data);
      if (hookThrows) throw PLANNED;
    };
  }
  return options;
}

/** Changes when the scheduler says so, and ends unpaused. */
function pausesOf(world: World, member: Member, changes: number) {
  return new Observable<boolean>((subscriber) => {
    const set = (left: number) => {
      member.isPaused = left % 2 === 1;
      world.note({ is: member.isPaused ? 'paused' : 'resumed', member });
      subscriber.next(member.isPaused);
      if (left > 0) void world.driver.step().then(() => set(left - 1));
    };
    set(changes);
  });
}

const ids = (events: readonly { id: string }[]) => events.map(({ id }) => id);

/** Begins one attempt. `end` is called when its script has ended, perhaps at once. */
function begin(
  world: World,
  member: Member,
  value: Piped,
  ctx: Context,
  end: (error?: Error) => void,
): Attempt {
  const { script, kind, heedsSignal, reaction } = member.spec;
  const events = [...new Set(eventsIn(value))];
  const event = events[0]!;
  const attempt = world.started(member, events);
  if (member.spec.pipe) world.check(() => ensureSame(ids(ctx.events), ids(events), 'ctx.events'));
  // The bus does not call a stream's body, so that has no ambient context.
  const publish = world.options.ambient && kind !== 'stream' ? world.bus.publish : ctx.publish;
  const path = `${event.data.path}>${member.name}:${attempt.delivery.attempts.length}`;
  const actor = { path, attempt, cause: event.data, publish, sleep: (ms: number) => ctx.sleep(ms) };
  if (reaction?.from === 'abort') {
    ctx.signal.addEventListener('abort', () => {
      attempt.aborted = true;
      play(perform(world, [reaction.action], actor));
    });
  }
  const lines = perform(world, script, actor);
  play(
    heedsSignal ? heeding(lines, ctx) : lines,
    (error) => {
      world.ended(attempt, error === PERMANENT ? 'threw permanently' : error ? 'threw' : 'returned');
      end(error);
    },
    () => attempt.ended !== undefined,
  );
  return attempt;
}

function* heeding(lines: Generator<Promise<unknown>, void>, ctx: Context) {
  for (const wait of lines) {
    yield wait;
    if (ctx.signal.aborted) throw PLANNED;
  }
}

function promised(world: World, member: Member, value: Piped, ctx: Context) {
  return new Promise<void>((resolve, reject) => {
    begin(world, member, value, ctx, (error) => (error ? reject(error) : resolve()));
  });
}

function plain(world: World, member: Member, value: Piped, ctx: Context) {
  let thrown: Error | undefined;
  let end = (error?: Error): void => void (thrown = error);
  const { ended } = begin(world, member, value, ctx, (error) => end(error));
  if (thrown) throw thrown;
  if (ended) return undefined;
  return new Promise<void>((resolve, reject) => (end = (error) => (error ? reject(error) : resolve())));
}

function observable(world: World, member: Member, value: Piped, ctx: Context) {
  return new Observable((subscriber) => {
    const attempt = begin(world, member, value, ctx, (error) =>
      error ? subscriber.error(error) : subscriber.complete(),
    );
    return () => world.ended(attempt, 'unsubscribed');
  });
}

async function read(world: World, member: Member, items: AsyncIterable<StreamItem<Event, Events>>) {
  for await (const item of items) {
    const threw = await new Promise((resolve) => begin(world, member, item, item, resolve));
    if (threw) return world.removed(member);
  }
}
