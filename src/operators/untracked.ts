import { from, Observable, type ObservableInput, type ObservedValueOf } from 'rxjs';
import { markOf, subscribing } from '../engine/site.js';

/**
 * Marks work that is endless on purpose. A flow holds an event until the work that an operator has begun for it
 * ends. Once `untracked` is subscribed anywhere in that work, the event is done, and the work's later values and
 * its error are deliveries of their own. Outside a flow it changes nothing.
 *
 * @example
 * bus.from('feed.opened').pipe(switchMap(() => untracked(interval(5000)).pipe(exhaustMap(poll))));
 */
export function untracked<Input extends ObservableInput<unknown>>(
  source: Input,
): Observable<ObservedValueOf<Input>> {
  const values = from(source);
  return new Observable((subscriber) => {
    (markOf(subscriber) ?? subscribing.work)?.untrack();
    return values.subscribe(subscriber);
  });
}
