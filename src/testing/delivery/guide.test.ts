import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

const root = join(import.meta.dirname, '../../..');
const guide = readFileSync(join(root, 'docs/guides/testing.md'), 'utf8');

it("prints the counterexamples that the guide shows, from the guide's own code", async () => {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/testing-guide-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [, name, code] of guide.matchAll(/```ts\n\/\/ ([\w-]+\.ts)\n(.*?)```/gs)) {
    writeFileSync(join(folder, name), code);
  }
  const { checkAccount } = await import(join(folder, 'check-account.ts'));
  const { checkBilling } = await import(join(folder, 'check-billing.ts'));
  const { checkParcel } = await import(join(folder, 'check-parcel.ts'));
  const checks = [checkAccount(), checkBilling({ sendsKey: false }), checkParcel({ workers: 2 })];
  const reports = await Promise.all(checks.map((check) => check.catch(({ message }) => message)));
  expect(reports).toEqual(Array.from(guide.matchAll(/```text\n(.*?)\n```/gs), ([, text]) => text));
}, 180_000);
