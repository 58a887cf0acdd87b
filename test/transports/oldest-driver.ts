import { Module } from 'node:module';

/** Makes a transport with the oldest driver that package.json accepts, which is installed under another name. */
export function withOldestDriver<T>(make: () => T): T {
  const loader = Module as any;
  const load = loader._load;
  let isReplaced = false;
  loader._load = (name: string, ...rest: unknown[]) => {
    const isDriver = name === 'ioredis' || name === 'amqplib';
    isReplaced ||= isDriver;
    return load(isDriver ? `${name}-oldest` : name, ...rest);
  };
  try {
    const transport = make();
    if (!isReplaced) throw new Error('The driver was loaded some other way, so it is not the oldest');
    return transport;
  } finally {
    loader._load = load;
  }
}
