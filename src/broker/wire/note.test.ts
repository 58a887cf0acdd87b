import { expect, it } from 'vitest';
import { readRedeliveryNote, writeRedeliveryNote } from './note.js';

it('writes and reads the stored form', () => {
  const note = {
    listener: { app: 'a', name: 'n', index: 1 },
    failures: 2,
    reached: 'listener' as const,
    setAside: 3,
  };
  const stored =
    '{"version":1,"listener":{"app":"a","name":"n","index":1},"failures":2,"reached":"listener","setAside":3}';
  expect(writeRedeliveryNote(note)).toBe(stored);
  expect(readRedeliveryNote(stored)).toEqual(note);
});

it.each([undefined, '', 'null', '[1]', '{"listener":{"name":7,"index":0},"failures":-1,"reached":"no"}'])(
  'takes the note %s as one for every listener',
  (text) => expect(readRedeliveryNote(text)).toEqual({}),
);
