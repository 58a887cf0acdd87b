import { createReadStream, statSync } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';

export interface Input {
  /** For messages. */
  readonly name: string;
  /** In bytes. 0 for a pipe, whose size nobody knows. */
  readonly size: number;
  /** The first chunk, which is still in `chunks` too. */
  readonly head: Buffer;
  readonly chunks: AsyncIterable<Buffer>;
  /** When it aborts, `chunks` ends quietly. */
  readonly signal: AbortSignal;
}

/** Opens a file, or standard input for `-`. */
export async function openInput(file: string, signal: AbortSignal): Promise<Input> {
  const name = file === '-' ? '(standard input)' : file;

  async function* read(): AsyncGenerator<Buffer> {
    try {
      yield* addAbortSignal(signal, file === '-' ? process.stdin : createReadStream(file));
    } catch (error) {
      if (!signal.aborted) throw new CommandError(`${name} cannot be read: ${messageOf(error)}`);
    }
  }

  const rest = read();
  const first = await rest.next();
  const head = first.done ? Buffer.alloc(0) : first.value;
  async function* chunks(): AsyncGenerator<Buffer> {
    yield head;
    yield* rest;
  }
  const size = file === '-' ? 0 : statSync(file).size;
  return { name, size, head, chunks: chunks(), signal };
}
