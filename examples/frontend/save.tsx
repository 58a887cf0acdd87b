import type { BusEvent } from 'headgate';
import { useListener } from 'headgate/react';
import { useRef, useState, type ReactElement } from 'react';
import { bus } from './bus.js';
import { storeDraft } from './server.js';

/** One save runs at a time, and only the newest edit waits behind it. The status is that edit's. */
export function Save(): ReactElement {
  const [stored, setStored] = useState('');
  const [status, setStatus] = useState('Nothing to save yet.');
  const newest = useRef('');

  function edit(text: string): void {
    newest.current = text;
    setStatus('Saving…');
    void bus.publish('draft.edited', text);
  }

  function finish({ data }: BusEvent<string>, result: string): void {
    if (data === newest.current) setStatus(result);
  }

  // This component is never unmounted. One that may be should listen in its module, or lose the waiting edit.
  useListener(
    bus,
    'draft.edited',
    async (event, ctx) => {
      setStored(await storeDraft(event.data, ctx));
      finish(event, 'Saved.');
    },
    {
      name: 'save',
      mode: 'queued',
      maxQueued: 1,
      overflow: 'drop_oldest',
      timeoutMs: 10_000,
      onError: (_error, { event }) => finish(event, 'Not saved. Edit it to try again.'),
    },
  );

  return (
    <section aria-labelledby="save">
      <h2 id="save">Save</h2>
      <p className="hint">Type a sentence. A save takes two seconds, and the last one has every letter.</p>
      <label>
        Draft <input onChange={(event) => edit(event.target.value)} />
      </label>
      <p role="status">{status}</p>
      <p>On the server: “{stored}”</p>
    </section>
  );
}
