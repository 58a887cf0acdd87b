/// <reference types="vite/types/importMeta.d.ts" />
import { createBus } from 'headgate';
import { indexedDbTransport, online$ } from 'headgate/browser';
import { map } from 'rxjs';

export interface Note {
  title: string;
  text: string;
}

export const transport = indexedDbTransport({ name: 'notes', group: 'sync' });

/** A bus of its own, because a transport takes every topic, and ticks have no business on disk. */
const queue = createBus<{ 'note.saved': Note }>({ transport });

queue.on(
  'note.saved',
  async ({ data: { title, text } }, { signal }) => {
    const url = `/notes?${new URLSearchParams({ title }).toString()}`;
    const response = await fetch(url, { method: 'PUT', body: text, signal });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
  },
  {
    name: 'upload',
    mode: 'queued',
    key: ({ data }) => data.title,
    timeoutMs: 30_000,
    pauseWhile: online$.pipe(map((online) => !online)),
  },
);
queue.start().catch(console.error);

/** Resolves when the note is on disk. */
export const saveNote = (note: Note): Promise<unknown> =>
  queue.publish('note.saved', note, { key: note.title });

if (import.meta.hot) {
  import.meta.hot.accept(() => location.reload());
}
