import { defineConfig } from 'vitest/config';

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
      { extends: true, test: { name: 'units', include: ['{src,properties,examples}/**/*.test.{ts,tsx}'] } },
      {
        extends: true,
        test: {
          name: 'systems',
          include: ['test/**/*.test.{ts,tsx}'],
          exclude: ['**/*.long.test.ts'],
          globalSetup: 'test/support/build.ts',
        },
      },
      {
        extends: true,
        test: { name: 'long', include: ['test/**/*.long.test.ts'], globalSetup: 'test/support/build.ts' },
      },
    ],
    maxWorkers: 2,
    // A Kafka client that waits for a dead broker holds one of libuv's threads, and its tests run side by side.
    env: { UV_THREADPOOL_SIZE: '16' },
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
