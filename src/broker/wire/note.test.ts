import { expect, it } from 'vitest';
import { readNote, writeNote } from './note.js';

it('writes and reads the stored form', () => {
  const note = {
    listener: { app: 'a', name: 'n', index: 1 },
    namesakes: '',
    failures: 2,
    reached: 'nothing' as const,
  };
  const stored =
    '{"version":1,"listener":{"app":"a","name":"n","index":1},"namesakes":"","failures":2,"reached":"nothing"}';
  expect(writeNote(note)).toBe(stored);
  expect(readNote(stored)).toEqual(note);
});

it.each([undefined, '', 'null', '[1]', '{"listener":{"name":7,"index":0},"failures":-1,"reached":"no"}'])(
  'takes the note %s as one for every listener',
  (text) => expect(readNote(text)).toEqual({}),
);
