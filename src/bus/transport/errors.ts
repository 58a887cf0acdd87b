import { messageOf } from '../../support/message-of.js';
import type { Transport } from './transport.js';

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

export function withoutSecrets(text: string, { secrets = [] }: Transport): string {
  return secrets.reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, '***') : rest), text);
}

/** The driver's own error is not kept as the `cause`, because its fields can hold a password. */
export function driverError(transport: Transport, error: unknown): TransportError {
  if (error instanceof TransportError) return error;
  return new TransportError(
    error instanceof RefusedError ? 'refused' : 'failed',
    `${transport.name}: ${withoutSecrets(messageOf(error), transport)}`,
  );
}
