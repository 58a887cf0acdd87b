import type { BusEvent, HandlerContext, ListenerOptions, StreamItem } from 'headgate';
import { Observable } from 'rxjs';
import { perform, PLANNED, play } from './script.js';
import { keyOf, verdict } from './system.js';
import type { Attempt, Events, Member, Sent } from './trace.js';
import type { World } from './world.js';

type Event = BusEvent<Sent>;
type Context = HandlerContext<Events>;

/** Puts a generated listener on the bus, and returns the function that removes it. */
export function attach(world: World, member: Member): () => void {
  const { pattern, kind } = member.spec;
  const options = optionsOf(world, member);
  if (kind === 'stream') {
    const controller = new AbortController();
    const items = world.bus.stream(pattern, { ...options, signal: controller.signal });
    void read(world, member, items);
    return () => controller.abort(PLANNED);
  }
  const handler = { plain, observable, async: promised }[kind];
  const subscription = world.bus.on(pattern, (event, ctx) => handler(world, member, event, ctx), options);
  return () => subscription.unsubscribe();
}

function optionsOf(world: World, member: Member): ListenerOptions<Event> {
  const {
    pattern: _p,
    kind: _k,
    script: _s,
    heedsSignal: _h,
    late: _l,
    hookThrows,
    reaction,
    where,
    key,
    ...same
  } = member.spec;
  const options: ListenerOptions<Event> = { ...same, name: member.name };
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
  if (where || reaction?.from === 'where' || world.options.watchReach) {
    options.where = ({ data }) => {
      react('where', data);
      world.reached(member, data);
      if (where === 'throws on 3' && data.value === 3) throw PLANNED;
      return verdict(member.spec, data.value) !== 'rejected';
    };
  }
  if (key) {
    options.key = ({ data }) => {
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

/** Begins one attempt. `end` is called when its script has ended, perhaps at once. */
function begin(
  world: World,
  member: Member,
  event: Event,
  ctx: Context,
  end: (threw: boolean) => void,
): Attempt {
  const { script, kind, heedsSignal, reaction } = member.spec;
  const attempt = world.started(member, event);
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
    (threw) => {
      world.ended(attempt, threw ? 'threw' : 'returned');
      end(threw);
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

function promised(world: World, member: Member, event: Event, ctx: Context) {
  return new Promise<void>((resolve, reject) => {
    begin(world, member, event, ctx, (threw) => (threw ? reject(PLANNED) : resolve()));
  });
}

function plain(world: World, member: Member, event: Event, ctx: Context) {
  let end = (_threw: boolean) => {};
  const { ended } = begin(world, member, event, ctx, (threw) => end(threw));
  if (ended === 'threw') throw PLANNED;
  if (ended) return undefined;
  return new Promise<void>((resolve, reject) => (end = (threw) => (threw ? reject(PLANNED) : resolve())));
}

function observable(world: World, member: Member, event: Event, ctx: Context) {
  return new Observable((subscriber) => {
    const attempt = begin(world, member, event, ctx, (threw) =>
      threw ? subscriber.error(PLANNED) : subscriber.complete(),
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
