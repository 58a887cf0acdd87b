import { useListener } from 'headgate/react';
import { useState, type ReactElement } from 'react';
import { distinctUntilChanged, map } from 'rxjs';
import { bus } from './bus.js';
import { findRivers } from './server.js';

const queries = bus.from('search.typed').pipe(
  map(({ data }) => data.trim()),
  distinctUntilChanged(),
);

interface View {
  status: string;
  rivers?: string[];
}

const EMPTY: View = { status: 'Nothing typed yet.' };

/** The pause for typing is inside the handler, so that a keystroke aborts the running search at once. */
export function Search(): ReactElement {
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
    { name: 'search', mode: 'restart', onError: () => show({ status: 'The search failed.' }) },
  );
  return (
    <section aria-labelledby="search">
      <h2 id="search">Search</h2>
      <p className="hint">
        Type “d”, and while it searches, replace it with “mekong”. The rivers in D never appear.
      </p>
      <label>
        River <input onChange={(event) => void bus.publish('search.typed', event.target.value)} />
      </label>
      <p role="status">{status}</p>
      <ul>
        {rivers.map((river) => (
          <li key={river}>{river}</li>
        ))}
      </ul>
    </section>
  );
}
