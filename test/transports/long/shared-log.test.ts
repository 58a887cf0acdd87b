import { statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folderWith } from '../../support/command.js';
import { openLog, readLog } from './shared-log.js';

it.each([1, 2, 3, 4])('a write that lacks its last %i bytes spoils no other entry', (missing) => {
  const path = join(folderWith({}), 'log');
  const append = openLog(path);
  append(1, 234);
  truncateSync(path, statSync(path).size - missing);
  append(56);
  expect(readLog(path)).toEqual(['1', '56']);
});
