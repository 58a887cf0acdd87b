import { noop, Observable, type SchedulerLike } from 'rxjs';
import type { Bus } from '../../bus/bus.js';
import type { BusEvent } from '../../bus/events.js';
import { createFlow } from '../../bus/flow/flow.js';
import type { Operator } from '../../bus/listening/registration.js';
import {
  checkListenerOptions,
  patternsFrom,
  streamListenerOptions,
  type ListenerOptions,
} from '../../bus/options.js';
import { WildcardIndex } from '../../bus/routing/wildcard-index.js';
import type { ListenerDetails } from '../../bus/stats.js';
import { STAGE_NAME } from '../../operators/steps/operate.js';
import type { Account, Ledger, ListenerRecord } from './ledger.js';

/** What a listener is registered with, so that it tells the ledger what it sees. */
interface Watch {
  /** For a listener with no pipe: its options, with a `where` and a `key` that report. */
  options(given: ListenerOptions): ListenerOptions;
  /** For a flow: a first stage that reports. */
  readonly stage: Operator;
}

/** The ways of adding a listener to `bus`, each of which enters the listener in the ledger. */
export function watchedListeners(bus: Bus, ledger: Ledger): Pick<Bus, 'on' | 'from' | 'stream'> {
  const detailsOf = (id: number): ListenerDetails | undefined => bus.listeners().find((one) => one.id === id);

  function add<Result>(call: string, patterns: string[], register: (watch: Watch) => Result): Result {
    const before = bus.listeners().at(-1)?.id ?? 0;
    let record: ListenerRecord | undefined;
    // A flow can run its handler before `listen` returns. One whose signal had aborted is never listed.
    const enter = (): void => {
      const details = record ? undefined : bus.listeners().find(({ id }) => id > before);
      if (!details) return;
      record = {
        details,
        isRemoved: () => !detailsOf(details.id),
        matches: matcher(patterns),
        isStream: call === 'stream',
        accounts: new Map(),
      };
      ledger.listeners.set(details.id, record);
    };

    function reach(event: BusEvent): Account {
      // An app's timer sends an event to one listener, with no publish.
      const direct = !ledger.events.has(event.id) && ledger.enter(event, undefined);
      const account = ledger.account(record!.details.id, event.id);
      if (direct) account.due++;
      account.reached++;
      return account;
    }

    const received = (): number | undefined => detailsOf(record!.details.id)?.received;
    const stage: Operator = (source) =>
      new Observable((subscriber) =>
        source.subscribe((event) => {
          const [account, counted] = [reach(event as BusEvent), received() ?? 0];
          account.received++;
          subscriber.next(event);
          if (received() === counted) account.received--;
        }),
      );

    ledger.onUnknownListener = enter;
    const result = register({
      stage: Object.assign(stage, { [STAGE_NAME]: 'checkDelivery' }),
      options: (given) => reporting(given, reach, bus.scheduler),
    });
    enter();
    return result;
  }

  return {
    on(pattern, handler, given = {}) {
      checkListenerOptions('on', given as ListenerOptions);
      return add('on', patternsFrom('on', pattern), (watch) =>
        bus.on(pattern, handler as never, watch.options(given as ListenerOptions)),
      );
    },
    stream(pattern, given = {}) {
      const options = streamListenerOptions(given as ListenerOptions);
      return add('stream', patternsFrom('stream', pattern), (watch) =>
        bus.stream(pattern, watch.options(options)),
      );
    },
    from(pattern) {
      const patterns = patternsFrom('from', pattern);
      return createFlow((operators, handler, options, call) =>
        add(call, patterns, ({ stage }) => {
          const flow = operators.reduce(
            (piped, operator) => piped.pipe(operator),
            bus.from(patterns).pipe(stage),
          );
          return flow.listen(handler, options);
        }),
      ) as never;
    },
  };
}

function reporting(
  options: ListenerOptions,
  reach: (event: BusEvent) => Account,
  scheduler: SchedulerLike,
): ListenerOptions {
  const { where, key, throttleMs } = options;
  let account: Account;
  return {
    ...options,
    where(event) {
      const reached = reach(event);
      // A throttle sets no timer, so without this one its window could never be seen to end.
      if (throttleMs) scheduler.schedule(noop, throttleMs);
      // A `where` that throws makes a delivery too.
      reached.received++;
      const accepted = !where || where(event);
      if (!accepted) reached.received--;
      account = reached;
      return accepted;
    },
    key: key && ((event): unknown => (account.key = key(event))),
  };
}

function matcher(patterns: string[]): (topic: string) => boolean {
  const index = new WildcardIndex<true>();
  for (const pattern of patterns) index.add(pattern, true);
  return (topic) => index.match(topic).length > 0;
}
