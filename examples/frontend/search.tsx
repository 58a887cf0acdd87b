import { useListener } from 'headgate/react';
import { useEffect, useState, type ReactElement } from 'react';
import { map } from 'rxjs';
import { bus } from './bus.js';
import { findRivers } from './server.js';

const queries = bus.from('search.typed').pipe(map(({ data }) => data.trim()));

interface View {
  status: string;
  rivers?: string[];
}

const EMPTY: View = { status: 'Nothing typed yet.' };

/** The pause for typing is inside the handler, so that a keystroke aborts the running search at once. */
export function Search(): ReactElement {
  const [text, setText] = useState('');
  const [{ status, rivers = [] }, show] = useState(EMPTY);
  useListener(
    bus,
    queries,
    async (query, ctx) => {
      if (!query) return show(EMPTY);
      show({ status: 'Searching…' });
      await ctx.sleep(200);
      const found = await findRivers(query, ctx);
      show({ status: found.length ? `${found.length} found.` : 'No river begins like that.', rivers: found });
    },
    {
      name: 'search',
      mode: 'restart',
      onError: () => show({ status: 'The search failed. Press Enter to try again.' }),
    },
  );

  const search = (): void => void bus.publish('search.typed', text);
  useEffect(search, [text]);

  return (
    <section aria-labelledby="search">
      <h2 id="search">Search</h2>
      <p className="hint">
        Type “d”, and while it searches, replace it with “mekong”. The rivers in D never appear.
      </p>
      <form onSubmit={(event) => (event.preventDefault(), search())}>
        <label>
          River <input value={text} onChange={(event) => setText(event.target.value)} />
        </label>
      </form>
      <p role="status">{status}</p>
      <ul>
        {rivers.map((river) => (
          <li key={river}>{river}</li>
        ))}
      </ul>
    </section>
  );
}
