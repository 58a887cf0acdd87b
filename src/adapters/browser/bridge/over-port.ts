import { catchError, defer, EMPTY, filter, mergeMap, noop, Subscription, type Observable } from 'rxjs';
import { hasLocks, holdLock, isLocked, whenUnlocked } from '../locks.js';
import type { Junction } from './junction.js';
import { closingOf, messagesOf, post, type BridgePort } from './port.js';
import { Receiver } from './receiver.js';
import { Sender } from './sender.js';

const lockOf = (id: string): string => `headgate-bridge:${id}`;

/**
 * A browser tells nobody that a port's other end is gone, so each bridge holds a lock. The lock of a
 * bridge of another origin cannot be seen, and then this never emits.
 */
const deathOf = (id: string): Observable<void> =>
  defer(() => isLocked(lockOf(id))).pipe(
    filter(Boolean),
    mergeMap(() => whenUnlocked(lockOf(id))),
    catchError(() => EMPTY),
  );

/**
 * One end of a bridge between two buses. Each end says hello when it begins, and again to each new other end,
 * so either may be first and either may be replaced. Until the first hello, events wait. After the other end
 * has left, there is no listener until another comes.
 */
export function bridgeOverPort(
  junction: Junction,
  port: BridgePort,
  topics: readonly string[],
): Subscription {
  const { internals } = junction;
  const id = junction.nextId();
  const sender = new Sender(junction, port, id);
  const receiver = new Receiver(junction, port);
  const usesLocks = hasLocks() && !('addListener' in port);
  const life = new Subscription();
  const listen = (): Subscription => junction.listen(port, topics, (...args) => sender.send(...args));

  let listener = listen();
  let peer: { id: string; watch: Subscription | undefined } | undefined;
  let { window } = receiver;
  let hasBegun = false;

  function sayHello(): void {
    if (hasBegun) post(port, { type: 'hello', from: id, window });
  }

  function takeNoMore(): void {
    if (window === 0) return;
    window = 0;
    sayHello();
  }

  function stopSending(): void {
    peer?.watch?.unsubscribe();
    internals.cancel(listener);
  }

  function meet(from: string, theirWindow: number): void {
    if (life.closed) return;
    const isNew = from !== peer?.id;
    if (theirWindow === 0 || (isNew && peer)) stopSending();
    if (!isNew) return;
    peer = { id: from, watch: undefined };
    sayHello();
    if (theirWindow === 0) return;
    if (usesLocks) peer.watch = deathOf(from).subscribe(stopSending);
    if (listener.closed) listener = listen();
    sender.open(from, theirWindow);
  }

  // A bridge that is ended at once, as React's StrictMode does, says nothing and so takes no events with it.
  const begun = (usesLocks ? holdLock(lockOf(id)).catch(() => noop) : Promise.resolve(noop)).then(
    (release) => {
      hasBegun = !life.closed;
      life.add(release);
      sayHello();
    },
  );

  life.add(
    messagesOf(port).subscribe((message) => {
      if (message.type === 'hello') void begun.then(() => meet(message.from, message.window));
      else if (message.type === 'event' && message.to === id) receiver.take(message);
      else if (message.type === 'done' && message.to === id) sender.answered(message.number);
    }),
  );
  life.add(closingOf(port).subscribe(() => life.unsubscribe()));
  life.add(internals.closing$.subscribe(() => receiver.stop(takeNoMore)));
  life.add(() => {
    receiver.stop(noop);
    takeNoMore();
    stopSending();
  });
  return life;
}
