import { setImmediate as nextTurn } from 'node:timers/promises';
import { Counter, Gauge, Registry } from 'prom-client';

/** The figures that the bus counts by itself are read afresh for each scrape, into a registry of its own. */
export class Scrape {
  readonly registry = new Registry();

  gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `headgate_${name}`, help, labelNames, registers: [this.registry] });
  }

  counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `headgate_${name}_total`, help, labelNames, registers: [this.registry] });
  }

  /** As `registry.metrics()`, with a turn of the event loop after each metric. */
  async text(): Promise<string> {
    const parts: string[] = [];
    for (const { name } of this.registry.getMetricsAsArray()) {
      parts.push(await this.registry.getSingleMetricAsString(name));
      await nextTurn();
    }
    return `${parts.join('\n\n')}\n`;
  }
}
