// Writes the public API of the built package to api/. With --check it fails on a difference instead.
// Either way it fails if a public signature uses a type that no entry point exports.
import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { entryPoints } from './entry-points.js';

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;

const silent = { default: { logLevel: 'none' } };

const configFor = (types, apiReport, messages = {}) =>
  ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: resolve(types),
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions: { module: 'nodenext', skipLibCheck: true } } },
      apiReport,
      messages: { extractorMessageReporting: { ...silent, ...messages }, tsdocMessageReporting: silent },
    },
  });

const reports = entryPoints.map(({ name, path }) =>
  configFor(`dist/cjs/${path}.d.ts`, {
    enabled: true,
    reportFileName: name,
    reportFolder: resolve('api'),
    reportTempFolder: resolve('.cache/api'),
  }),
);

// An entry point may use the types of another, so missing exports are looked for in all of them at once.
mkdirSync('.cache/api', { recursive: true });
writeFileSync(
  '.cache/api/all.d.ts',
  entryPoints
    .map(({ path }, i) => `import * as entry${i} from '../../dist/cjs/${path}.js'; export { entry${i} };`)
    .join('\n'),
);
const all = configFor(
  '.cache/api/all.d.ts',
  { enabled: false },
  { 'ae-forgotten-export': { logLevel: 'warning' } },
);

const compilerState = CompilerState.create(all);
const passes = (config) =>
  Extractor.invoke(config, {
    compilerState,
    localBuild: !check,
    messageCallback: (message) => (message.handled = message.logLevel === 'info'),
  }).succeeded;

if (!reports.map(passes).every(Boolean)) {
  console.error(
    'The public API differs from api/. If that is meant, run `npm run api` and commit the result.',
  );
  process.exitCode = 1;
}
if (!passes(all)) {
  console.error("Export each of these types from its entry point's index.ts.");
  process.exitCode = 1;
}
