import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { folderWith } from '../../../test/support/command.js';
import { openStore } from './index.js';

vi.mock('libsql/promise', () => Promise.reject(new Error("Cannot find package 'libsql'")));

test('without the driver the module loads, and openStore says what to install', async () => {
  await expect(openStore(join(folderWith({}), 'headgate.db'))).rejects.toMatchObject({
    name: 'StoreError',
    code: 'no_driver',
    message: expect.stringContaining("Run 'npm install libsql'"),
  });
});
