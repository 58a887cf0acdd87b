import {
  context,
  SpanKind,
  trace,
  type Attributes,
  type Context,
  type TracerProvider,
} from '@opentelemetry/api';
import type { BusEvent, Interceptor, Receipt } from '../../bus/index.js';
import { aFunction, aName, checkOptions, withMethod } from '../../support/check.js';
import { extract, inject } from './carrier.js';
import { markFailed, runInSpan } from './span-end.js';

export interface TracingOptions {
  /** The default is the global one. */
  tracerProvider?: TracerProvider;
  /** `messaging.system`, such as `kafka` or `rabbitmq`. The default is `headgate`. */
  system?: string;
  /** For topics that hold ids: the form that names the span, such as `order.{id}.paid`. */
  template?: (topic: string) => string | undefined;
}

/** A delivery that never runs has no span of its own, so its publish is where a trace shows it. */
function receiptAttributes({ delivery, outcomes }: Receipt): Attributes {
  const attributes: Attributes = { 'headgate.delivery': delivery };
  for (const [outcome, count] of Object.entries(outcomes)) {
    attributes[`headgate.outcome.${outcome.replace(/[A-Z]/g, '_$&').toLowerCase()}`] = count;
  }
  return attributes;
}

/**
 * Makes a span for each publish and for each call of a handler, by OpenTelemetry's messaging conventions.
 *
 * @example
 * const bus = createBus({ interceptor: tracing() });
 */
export function tracing(options: TracingOptions = {}): Interceptor {
  checkOptions('tracing', options, {
    tracerProvider: withMethod('a TracerProvider', 'getTracer'),
    system: aName,
    template: aFunction,
  });
  const { tracerProvider = trace, system = 'headgate', template } = options;
  const tracer = tracerProvider.getTracer('headgate');
  /** An event that stays in the process needs no propagator, and keeps all of its context. */
  const origins = new WeakMap<BusEvent, Context>();

  function describe(operation: 'publish' | 'process', event: BusEvent): [name: string, Attributes] {
    const form = template?.(event.topic);
    const attributes = {
      'messaging.system': system,
      'messaging.operation.name': operation,
      'messaging.operation.type': operation === 'publish' ? 'send' : 'process',
      'messaging.destination.name': event.topic,
      'messaging.message.id': event.id,
      ...(form && { 'messaging.destination.template': form }),
    };
    return [`${operation} ${form || event.topic}`, attributes];
  }

  return {
    publish(event, next) {
      const [name, attributes] = describe('publish', event);
      const span = tracer.startSpan(name, { kind: SpanKind.PRODUCER, attributes });
      const inside = trace.setSpan(context.active(), span);
      origins.set(event, inside);

      function succeed(receipt: Receipt): Receipt {
        span.setAttributes(receiptAttributes(receipt)).end();
        return receipt;
      }
      function fail(error: unknown): never {
        markFailed(span, error);
        span.end();
        throw error;
      }
      try {
        inject(inside, event);
        return context.with(inside, next).then(succeed, fail);
      } catch (error) {
        return fail(error);
      }
    },

    handle(event, listener, next, { signal }) {
      const [name, attributes] = describe('process', event);
      attributes['headgate.listener'] = listener.name;
      if (listener.app) attributes['headgate.app'] = listener.app;
      const parent = origins.get(event) ?? extract(event);
      const creation = trace.getSpanContext(parent);
      const links = creation && [{ context: creation }];
      const span = tracer.startSpan(name, { kind: SpanKind.CONSUMER, attributes, links }, parent);
      return runInSpan({ span, inside: trace.setSpan(parent, span), signal }, next);
    },
  };
}
