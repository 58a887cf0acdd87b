import { describe } from 'vitest';
import { installTests, noSqliteTests } from './install.js';
import { tarball } from './setup.js';

describe('installed from a tarball', () => installTests(tarball));
describe('installed where the SQLite driver has no build', noSqliteTests);
