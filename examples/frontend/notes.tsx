import { online$ } from 'headgate/browser';
import { useEffect, useState, type ReactElement } from 'react';
import { catchError, defer, EMPTY, exhaustMap, switchMap, timer, type Observable } from 'rxjs';
import { saveNote, transport, type Note } from './queue.js';

/** Asks twice a second. After a failure, the last answer stands. */
const poll = <T,>(ask: () => Promise<T>): Observable<T> =>
  timer(0, 500).pipe(exhaustMap(() => defer(ask).pipe(catchError(() => EMPTY))));

const unsent$ = poll(async () => {
  const { waiting = 0, unacknowledged = 0, retrying = 0 } = await transport.depth();
  return waiting + unacknowledged + retrying;
});

const onServer$ = online$.pipe(
  switchMap((online) =>
    online ? poll(async () => (await fetch('/notes')).json() as Promise<Note[]>) : EMPTY,
  ),
);

function useValueOf<T>(source: Observable<T>, initial: T): T {
  const [value, setValue] = useState(initial);
  useEffect(() => {
    const subscription = source.subscribe(setValue);
    return () => subscription.unsubscribe();
  }, [source]);
  return value;
}

export function Notes(): ReactElement {
  const [title, setTitle] = useState('');
  const [text, setText] = useState('');
  const [status, setStatus] = useState('');

  function save(): void {
    setStatus('Storing…');
    saveNote({ title, text }).then(
      () => setStatus(`Stored “${text}” on this device.`),
      (error: Error) => setStatus(error.message),
    );
  }

  return (
    <section aria-labelledby="notes" className="wide">
      <h2 id="notes">Notes that work offline</h2>
      <p className="hint">
        Go offline in the developer tools, and save some notes. Reload, or open a second tab. Back online,
        each reaches the server.
      </p>
      <form onSubmit={(event) => (event.preventDefault(), save())}>
        <label>
          Title{' '}
          <input name="title" required value={title} onChange={(event) => setTitle(event.target.value)} />
        </label>
        <label>
          Text <input name="text" value={text} onChange={(event) => setText(event.target.value)} />
        </label>
        <button>Save note</button>
      </form>
      <p role="status">{status}</p>
      <p>
        {useValueOf(online$, true) ? 'Online' : 'Offline'}. Not yet sent: {useValueOf(unsent$, 0)}
      </p>
      <dl aria-label="On the server">
        {useValueOf(onServer$, []).map((note) => (
          <div key={note.title}>
            <dt>{note.title}</dt>
            <dd>{note.text}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
