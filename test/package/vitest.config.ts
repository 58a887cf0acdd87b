import { defineConfig } from 'vitest/config';

// Apart from `npm test`, because these tests need the registry and take minutes.
export default defineConfig({
  test: {
    include: ['test/package/*.test.ts'],
    globalSetup: 'test/package/setup.ts',
    // A crash report or a look for updates has no place in a test.
    env: { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' },
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 600_000,
  },
});
