import { MemoryBroker, memoryTransport } from '../../src/adapters/memory/index.js';
import type { TransportOptions } from '../../src/broker/index.js';
import { createBus, type BusOptions } from '../../src/bus/index.js';
import { rig, settle } from '../support/core.js';

export const MINUTE = 60_000;

/** The processes of one group, on the memory broker and one virtual clock. */
export function group() {
  const { clock, advance } = rig();
  const broker = new MemoryBroker();

  function member(options: TransportOptions = {}, busOptions: BusOptions = {}) {
    const transport = memoryTransport({ broker, ...options });
    const warnings: string[] = [];
    const onWarning = ({ code }) => warnings.push(code);
    const bus = createBus({ transport, scheduler: clock, onError() {}, onWarning, ...busOptions });
    const publish = (topic: string, data: unknown, key?: string) =>
      bus.publish(topic, data, { key }).then(settle);
    return { bus, transport, warnings, publish };
  }

  /** Starts a process that has a listener for each name, on those patterns. */
  async function start(listeners: Record<string, string | string[]>) {
    const started = { ...member(), handled: {} as any, subscriptions: {} as any };
    for (const [name, patterns] of Object.entries(listeners)) {
      const handled = (started.handled[name] = [] as unknown[]);
      started.subscriptions[name] = started.bus.on(patterns, ({ data }) => handled.push(data), { name });
    }
    await started.bus.start();
    return started;
  }

  /** The state of each known listener, and how many events wait in its lane. */
  async function lanes() {
    const { listeners } = await memoryTransport({ broker }).depth();
    return Object.fromEntries(listeners!.map(({ name, state, waiting }) => [name, `${state} ${waiting}`]));
  }

  return { clock, advance, broker, member, start, lanes };
}
