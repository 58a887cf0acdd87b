import { pathToFileURL } from 'node:url';
import { describe } from 'vitest';
import { installTests } from './install.js';
import { root } from './setup.js';

describe('installed from a git URL', () => installTests(`git+${pathToFileURL(root).href}`));
