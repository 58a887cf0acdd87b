import { defineConfig } from 'vitest/config';

const globalSetup = 'test/package/setup.ts';

// Apart from `npm test`, because these tests need the registry and take minutes.
export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'quick',
          include: ['test/package/*.test.ts'],
          exclude: ['**/*.long.test.ts'],
          globalSetup,
        },
      },
      { extends: true, test: { name: 'long', include: ['test/package/*.long.test.ts'], globalSetup } },
    ],
    // A crash report or a look for updates has no place in a test.
    env: { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' },
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 600_000,
  },
});
