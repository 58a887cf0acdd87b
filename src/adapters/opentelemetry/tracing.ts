import {
  context,
  SpanKind,
  trace,
  type Attributes,
  type Context,
  type TracerProvider,
} from '@opentelemetry/api';
import type { BusEvent, Interceptor, Receipt } from '../../bus/index.js';
import type { Destination } from '../../bus/transport-link.js';
import { aFunction, aName, checkOptions, withMethod } from '../../support/check.js';
import { extract, inject } from './carrier.js';
import { markFailed, runInSpan } from './span-end.js';

export interface TracingOptions {
  /** The default is the global one. */
  tracerProvider?: TracerProvider | undefined;
  /** `messaging.system`, whose default is the transport's kind, such as `kafka`, or else `headgate`. */
  system?: string | undefined;
  /** For topics that hold ids: the form that names the span, such as `order.{id}.paid`. */
  template?: ((topic: string) => string | undefined) | undefined;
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
  const { tracerProvider = trace, system, template } = options;
  const tracer = tracerProvider.getTracer('headgate');
  /** An event that stays in the process needs no propagator, and keeps all of its context. */
  const origins = new WeakMap<BusEvent, Context>();

  const originOf = (event: BusEvent): Context => origins.get(event) ?? extract(event);

  /** In process the topic is the destination. A broker carries every topic in one stream, exchange or topic. */
  function describe(
    operation: 'publish' | 'process',
    { topic, id }: BusEvent,
    destination: Destination | undefined,
  ): [name: string, Attributes] {
    const form = template?.(topic);
    const attributes: Attributes = {
      'messaging.system': system ?? destination?.system ?? 'headgate',
      'messaging.operation.name': operation,
      'messaging.operation.type': operation === 'publish' ? 'send' : 'process',
      'messaging.destination.name': destination?.name ?? topic,
      'messaging.message.id': id,
    };
    if (destination) attributes['cloudevents.event_type'] = topic;
    else if (form) attributes['messaging.destination.template'] = form;
    if (destination?.group && operation === 'process')
      attributes['messaging.consumer.group.name'] = destination.group;
    return [`${operation} ${form || (destination?.name ?? topic)}`, attributes];
  }

  return {
    publish(event, next, details) {
      const [name, attributes] = describe('publish', event, details?.destination);
      // An event from an outbox brings the trace of the request that stored it.
      const active = context.active();
      const parent = trace.getSpanContext(active) ? active : extract(event, active);
      const span = tracer.startSpan(name, { kind: SpanKind.PRODUCER, attributes }, parent);
      const inside = trace.setSpan(parent, span);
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

    handle(event, listener, next, { signal }, details) {
      const events = details?.events ?? [event];
      const [name, attributes] = describe('process', event, details?.destination);
      attributes['headgate.listener'] = listener.name;
      if (listener.app) attributes['headgate.app'] = listener.app;
      const parent = originOf(event);
      if (events.length > 1) attributes['messaging.batch.message_count'] = events.length;
      const links = events.flatMap((one) => {
        const creation = trace.getSpanContext(one === event ? parent : originOf(one));
        return creation ? { context: creation } : [];
      });
      const span = tracer.startSpan(name, { kind: SpanKind.CONSUMER, attributes, links }, parent);
      return runInSpan({ span, inside: trace.setSpan(parent, span), signal }, next);
    },
  };
}
