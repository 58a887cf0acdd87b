import { defineConfig } from 'vitest/config';

/** The tests that need RabbitMQ, Kafka, PostgreSQL or Chromium. */
const SERVICES = ['test/{postgres,browser}/**/*.test.ts', 'test/transports/{rabbitmq,kafka}/**/*.test.ts'];
const DOCS = 'test/docs/*.test.ts';
const LONG = '**/*.long.test.ts';
const globalSetup = 'test/support/build.ts';

export default defineConfig({
  // `headgate` and its subpaths resolve to the source, as they do for the compiler.
  resolve: {
    alias: [
      { find: /^headgate$/, replacement: `${import.meta.dirname}/src/bus/index.ts` },
      {
        find: /^headgate\/(operators|testing|apps|monitor)$/,
        replacement: `${import.meta.dirname}/src/$1/index.ts`,
      },
      { find: /^headgate\/transport$/, replacement: `${import.meta.dirname}/src/broker/index.ts` },
      { find: /^headgate\/(.+)$/, replacement: `${import.meta.dirname}/src/adapters/$1/index.ts` },
    ],
  },
  test: {
    exclude: ['**/node_modules/**', 'test/package/**'],
    projects: [
      {
        extends: true,
        test: { name: 'units', include: ['{src,properties,examples}/**/*.test.{ts,tsx}'], exclude: [LONG] },
      },
      {
        extends: true,
        test: {
          name: 'systems',
          include: ['test/**/*.test.{ts,tsx}'],
          exclude: [LONG, DOCS, ...SERVICES],
          globalSetup,
        },
      },
      { extends: true, test: { name: 'services', include: SERVICES, exclude: [LONG], globalSetup } },
      { extends: true, test: { name: 'docs', include: [DOCS] } },
      { extends: true, test: { name: 'long', include: [LONG], globalSetup } },
      // Flows rely on the inside of RxJS's subscribers.
      {
        extends: true,
        resolve: { alias: [{ find: /^rxjs(\/.*)?$/, replacement: 'rxjs-oldest$1' }] },
        test: {
          name: 'oldest-rxjs',
          include: ['src/bus/flow/{stock-operators.node,errors,holding}.test.ts'],
        },
      },
    ],
    maxWorkers: 2,
    // A Kafka client that waits for a dead broker holds one of libuv's threads, and its tests run side by side.
    env: { UV_THREADPOOL_SIZE: '16' },
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
