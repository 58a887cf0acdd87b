import { join } from 'node:path';
import { run } from './run.js';

/**
 * Tests run the command as it is shipped, which also starts in a third of the time that its source takes.
 * Set `HEADGATE_SKIP_BUILD` to save the build when `dist` is current, or the tests at hand do not use it.
 */
export async function setup() {
  if (process.env.HEADGATE_SKIP_BUILD) return;
  await run(process.execPath, ['scripts/build.js'], join(import.meta.dirname, '../..'));
}
