import type { Health, Readiness } from '../api-types.js';
import type { BrokerWatch } from './broker-watch.js';

/** What the verdicts rest on. */
export interface Vitals {
  readonly state: 'open' | 'closing' | 'closed';
  readonly store: { readonly problem: string | undefined } | undefined;
  readonly broker: BrokerWatch | undefined;
  readonly outboxError: string | undefined;
}

export function healthOf({ state, store, broker, outboxError }: Vitals): Health {
  const faults = {
    ...(broker?.problem !== undefined && { broker_error: broker.problem }),
    ...(outboxError && { outbox_error: outboxError }),
    ...(state === 'closing' && { closing: true }),
  };
  const isSound = store?.problem === undefined && Object.keys(faults).length === 0;
  return {
    status: state === 'closed' ? 'closed' : isSound ? 'ok' : 'degraded',
    store: !store ? 'none' : store.problem === undefined ? 'ok' : 'failing',
    store_error: store?.problem ?? null,
    ...faults,
  };
}

function whyNotReady({ state, broker }: Vitals): string | null {
  if (state !== 'open') return `The bus is ${state}`;
  if (!broker || broker.status === 'connected') return null;
  if (broker.problem !== undefined) return `The broker is away. ${broker.problem}`;
  return broker.status === 'idle' ? 'The bus has not connected. Call bus.start()' : 'The bus is connecting';
}

export function readinessOf(vitals: Vitals): Readiness {
  const reason = whyNotReady(vitals);
  return { ready: reason === null, reason };
}
