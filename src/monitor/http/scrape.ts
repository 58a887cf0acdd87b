import { setImmediate as nextTurn } from 'node:timers/promises';
import { Counter, Gauge, Registry, type Metric } from 'prom-client';
import type { ListenerKey } from '../../adapters/sqlite/records.js';
import { BOUNDS_MS, type Histogram } from '../collect/listeners/durations.js';

type Labels = Record<string, string | number>;
export type Series = readonly [labels: Labels, histogram: Histogram];

export const LISTENER = ['app', 'listener', 'occurrence'];

export const labelsOf = ({ app, name, occurrence }: ListenerKey): Labels => ({
  app: app ?? '',
  listener: name,
  occurrence,
});

/** Listeners between turns of the event loop, so that a large scrape does not hold up delivery. */
export const SLICE = 500;

function samplesOf(name: string, [sharedLabels, { buckets, count, totalMs }]: Series): object[] {
  const sample = (suffix: string, value: number, labels?: Labels): object => ({
    metricName: `${name}_${suffix}`,
    value,
    labels,
    sharedLabels,
  });
  let below = 0;
  return [
    ...BOUNDS_MS.map((ms, index) => sample('bucket', (below += buckets[index]!), { le: ms / 1000 })),
    sample('bucket', count, { le: '+Inf' }),
    sample('sum', totalMs / 1000),
    sample('count', count),
  ];
}

/** prom-client's own histogram cannot be given counts, but its registry writes out any object that has `get`. */
function histogramText(name: string, help: string, series: readonly Series[]): Promise<string> {
  const registry = new Registry();
  const values = series.flatMap((each) => samplesOf(name, each));
  registry.registerMetric({
    name,
    get: () => ({ name, help, type: 'histogram', values }),
  } as unknown as Metric);
  return registry.getSingleMetricAsString(name);
}

/** One answer to `/metrics`. Every figure is read afresh for it, into a registry of its own. */
export class Scrape {
  readonly #registry = new Registry();
  readonly #histograms: { name: string; help: string; series: readonly Series[] }[] = [];

  gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `headgate_${name}`, help, labelNames, registers: [this.#registry] });
  }

  counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `headgate_${name}_total`, help, labelNames, registers: [this.#registry] });
  }

  histogram(name: string, help: string, series: readonly Series[]): void {
    this.#histograms.push({ name: `headgate_${name}_seconds`, help, series });
  }

  /** Lets the event loop turn after each metric, and after each slice of a histogram. */
  async response(): Promise<Response> {
    const parts: string[] = [];
    for (const { name } of this.#registry.getMetricsAsArray()) {
      parts.push(await this.#registry.getSingleMetricAsString(name));
      await nextTurn();
    }
    for (const { name, help, series } of this.#histograms) {
      for (let from = 0; from < series.length; from += SLICE) {
        const text = await histogramText(name, help, series.slice(from, from + SLICE));
        // HELP and TYPE may stand only once.
        parts.push(from === 0 ? text : text.replace(/^(# .*\n)+/, ''));
        await nextTurn();
      }
    }
    return new Response(`${parts.join('\n')}\n`, { headers: { 'Content-Type': this.#registry.contentType } });
  }
}
