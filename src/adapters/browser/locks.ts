// The browser releases a Web Lock when its page or worker ends, in whatever way. So a lock tells whether its
// holder lives, with no heartbeat for a background tab to miss.
import { Observable } from 'rxjs';

/** Web Locks exist only in a secure context. */
export const hasLocks = (): boolean => !!(globalThis.navigator as Navigator | undefined)?.locks;

/** Takes the lock, and resolves to the function that releases it. */
export function holdLock(name: string): Promise<() => void> {
  return new Promise((held, failed) => {
    navigator.locks.request(name, () => new Promise<void>((release) => held(release))).catch(failed);
  });
}

/** Whether some page or worker of this origin holds the lock. */
export const isLocked = (name: string): Promise<boolean> =>
  navigator.locks.request(name, { mode: 'shared', ifAvailable: true }, (lock) => !lock);

/** Emits once, when nobody holds the lock any longer. */
export function whenUnlocked(name: string): Observable<void> {
  return new Observable((subscriber) => {
    const waiting = new AbortController();
    navigator.locks
      .request(name, { mode: 'shared', signal: waiting.signal }, () => subscriber.next())
      .then(
        () => subscriber.complete(),
        (error: unknown) => waiting.signal.aborted || subscriber.error(error),
      );
    return () => waiting.abort();
  });
}
