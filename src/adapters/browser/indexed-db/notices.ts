import { Observable } from 'rxjs';

/** Says where there may be something new: in a lane, or with none in the record or the members. */
export interface Notice {
  /** Unset for every group. */
  readonly group?: string;
  readonly lane?: string;
}

/**
 * Wakes the members of a database, in every tab and worker, this one included. Call it within the
 * transaction that writes: a reader then waits for the commit, and the writer's tab cannot close in between.
 */
export function notify(database: string, notice: Notice): void {
  const channel = new BroadcastChannel(database);
  channel.postMessage(notice);
  channel.close();
}

export const noticesOf = (database: string): Observable<Notice> =>
  new Observable((subscriber) => {
    const channel = new BroadcastChannel(database);
    channel.onmessage = ({ data }): void => subscriber.next(data as Notice);
    return () => channel.close();
  });
