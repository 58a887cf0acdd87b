import { messageOf } from '../support/message-of.js';
import type { Transport } from './adapter.js';

/** The broker could not be reached, or did not take what it was given. */
export class TransportError extends Error {
  override readonly name = 'TransportError';

  /** @param code Unlike the message, it does not change. */
  constructor(
    readonly code: 'timeout' | 'refused' | 'failed' | 'closed',
    message: string,
  ) {
    super(message);
  }
}

/** An adapter throws it when trying again cannot help, as with a wrong password. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
}

/** A refusal of the user or the destination, which every other message would get too. */
export class DeniedError extends RefusedError {}

const denials = /* @__PURE__ */ new WeakSet<TransportError>();

/** Whether it comes of a `DeniedError`. */
export const isDenial = (error: TransportError): boolean => denials.has(error);

/** The same error, with another message. */
export function reworded(error: TransportError, message: string): TransportError {
  const copy = new TransportError(error.code, message);
  if (isDenial(error)) denials.add(copy);
  return copy;
}

export function withoutSecrets(text: string, { secrets = [] }: Transport): string {
  return secrets.reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, '***') : rest), text);
}

/** The driver's own error is not kept as the `cause`, because its fields can hold a password. */
export function driverError(transport: Transport, error: unknown): TransportError {
  if (error instanceof TransportError) return error;
  const wrapped = new TransportError(
    error instanceof RefusedError ? 'refused' : 'failed',
    `${transport.name}: ${withoutSecrets(messageOf(error), transport)}`,
  );
  if (error instanceof DeniedError) denials.add(wrapped);
  return wrapped;
}
