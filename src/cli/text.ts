import { CommandError } from './errors.js';

/** It drops a byte order mark. */
export const utf8 = new TextDecoder('utf-8', { fatal: true });

export const notUtf8 = (name: string): CommandError =>
  new CommandError(`${name} is not UTF-8 text. Save it again with the encoding UTF-8`);

export function decodeFile(
  name: string,
  bytes: Uint8Array | undefined,
  decoder = utf8,
  stream = false,
): string {
  try {
    return decoder.decode(bytes, { stream });
  } catch {
    throw notUtf8(name);
  }
}

/** Decodes a file piece by piece. A character may span two chunks. */
export async function* decodeChunks(name: string, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  for await (const chunk of chunks) yield decodeFile(name, chunk, decoder, true);
  yield decodeFile(name, undefined, decoder);
}
