import { CommandError } from './errors.js';

/** It drops a byte order mark. */
export const utf8 = new TextDecoder('utf-8', { fatal: true });

export const notUtf8 = (name: string): CommandError =>
  new CommandError(`${name} is not UTF-8 text. Save it again with the encoding UTF-8`);

/** Decodes a file piece by piece. A character may span two chunks. */
export function* decodeChunks(name: string, chunks: Iterable<Uint8Array>): Generator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: !!chunk });
    } catch {
      throw notUtf8(name);
    }
  };
  for (const chunk of chunks) yield decode(chunk);
  yield decode();
}

export const decodeFile = (name: string, bytes: Uint8Array): string => [...decodeChunks(name, [bytes])].join('');
