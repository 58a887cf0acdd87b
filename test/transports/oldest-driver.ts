import { Module } from 'node:module';

/** Makes a transport with the oldest driver that package.json accepts, which is installed under another name. */
export function withOldestDriver<T>(make: () => T): T {
  const loader = Module as any;
  const load = loader._load;
  loader._load = (name: string, ...rest: unknown[]) =>
    load(name === 'ioredis' || name === 'amqplib' ? `${name}-oldest` : name, ...rest);
  try {
    return make();
  } finally {
    loader._load = load;
  }
}
