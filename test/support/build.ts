import { join } from 'node:path';
import { run } from './run.js';

/** Tests run the command as it is shipped, which also starts in a third of the time that its source takes. */
export async function setup() {
  await run(process.execPath, ['scripts/build.js'], join(import.meta.dirname, '../..'));
}
