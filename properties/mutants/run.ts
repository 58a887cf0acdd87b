/* Plants each fault in a scratch copy of the source, and reports which property catches it. */
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runBundled } from '../bundled.js';
import type { Verdict } from './judge.js';
import { mutants } from './mutants.js';
import { plant, type Mutant } from './plant.js';

const root = join(import.meta.dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'headgate-mutants-'));
const read = (file: string) => readFileSync(join(scratch, 'src', file), 'utf8');

function write(files: Map<string, string>) {
  for (const [file, text] of files) writeFileSync(join(scratch, 'src', file), text);
}

/** A crash is not a verdict: only a property may catch a fault. */
function judge(suspect = '', mostCases = Infinity): Verdict | null {
  const { status, stdout, stderr } = runBundled(
    join(scratch, 'properties/mutants/judge.ts'),
    [suspect, String(mostCases)],
    'pipe',
  );
  if (status !== 0) throw new Error(`The properties crashed:\n${stderr}`);
  return JSON.parse(stdout) as Verdict | null;
}

function judgeWith(mutant: Mutant) {
  const changed = plant(mutant, read);
  const originals = new Map([...changed.keys()].map((file) => [file, read(file)]));
  write(changed);
  const verdict = judge(mutant.suspect);
  write(originals);
  return verdict;
}

try {
  const words = process.argv.slice(2).join(' ');
  const chosen = mutants.filter(({ name }) => name.includes(words));
  if (chosen.length === 0) throw new Error(`No mutant has '${words}' in its name`);
  for (const path of ['src', 'properties', 'test/support/garbage.ts', 'tsconfig.json'])
    cpSync(join(root, path), join(scratch, path), { recursive: true });

  const caughtAt: number[] = [];
  const width = Math.max(...chosen.map(({ name }) => name.length)) + 2;
  for (const mutant of chosen) {
    process.stdout.write(mutant.name.padEnd(width));
    const verdict = judgeWith(mutant);
    if (verdict) caughtAt.push(verdict.atCase);
    console.log(
      verdict ? `${verdict.claim}, case ${verdict.atCase}: ${verdict.reason.slice(0, 70)}` : 'SURVIVED',
    );
  }

  const control = judge('', Math.max(1, ...caughtAt));
  if (control) throw new Error(`With no fault planted, ${control.claim} fails: ${control.reason}`);
  console.log(
    `\n${caughtAt.length} of ${chosen.length} faults were caught. With none planted, those cases pass.`,
  );
  if (caughtAt.length < chosen.length) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
