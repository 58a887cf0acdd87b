import { propagation, ROOT_CONTEXT, type Context } from '@opentelemetry/api';
import type { BusEvent } from '../../bus/index.js';
import { extensionName } from '../../support/extension-name.js';

/** Writes a context to the event's extensions, which every transport carries. */
export function inject(context: Context, event: BusEvent): void {
  propagation.inject(context, event, {
    set(carrier, field, value) {
      (carrier.extensions ??= {})[extensionName(field)] = value;
    },
  });
}

/** By default from the root, because whatever is active where a transport consumes has nothing to do with the event. */
export const extract = (event: BusEvent, base = ROOT_CONTEXT): Context =>
  propagation.extract(base, event.extensions ?? {}, {
    keys: (carrier) => Object.keys(carrier),
    get: (carrier, field) => carrier[extensionName(field)],
  });
