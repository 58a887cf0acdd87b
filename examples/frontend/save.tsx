import { useListener } from 'headgate/react';
import { useRef, useState, type ReactElement } from 'react';
import { map } from 'rxjs';
import { bus } from './bus.js';
import { storeNote } from './server.js';

const edits = bus.from('note.edited').pipe(map(({ data }) => data));

/** One save runs at a time, and only the newest edit waits behind it. The status is that edit's. */
export function Save(): ReactElement {
  const [stored, setStored] = useState('');
  const [status, setStatus] = useState('Nothing to save yet.');
  const latest = useRef(0);
  // This component is never unmounted. One that may be should listen in its module, or lose the waiting edit.
  useListener(bus, edits, async (text, ctx) => setStored(await storeNote(text, ctx)), {
    name: 'save',
    mode: 'queued',
    maxQueued: 1,
    overflow: 'drop_oldest',
  });

  async function save(text: string): Promise<void> {
    const edit = ++latest.current;
    setStatus('Saving…');
    const { outcomes } = await bus.publish('note.edited', text);
    if (edit === latest.current) setStatus(outcomes.handled ? 'Saved.' : 'Not saved. Edit it to try again.');
  }

  return (
    <section aria-labelledby="save">
      <h2 id="save">Save</h2>
      <p className="hint">Type a sentence. A save takes two seconds, and the last one has every letter.</p>
      <label>
        Note <input onChange={(event) => void save(event.target.value)} />
      </label>
      <p role="status">{status}</p>
      <p>On the server: “{stored}”</p>
    </section>
  );
}
