// Writes the public API of the built package to api/. With --check it fails on a difference instead.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { entryPoints } from './entry-points.js';

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;
const entries = entryPoints.map(({ name, path }) => ({ name, types: resolve(`dist/cjs/${path}.d.ts`) }));

const silent = { default: { logLevel: 'none' } };
const configs = entries.map(({ name, types }) =>
  ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions: { module: 'nodenext', skipLibCheck: true } } },
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve('api'),
        reportTempFolder: resolve('.cache/api'),
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  }),
);

const compilerState = CompilerState.create(configs[0], {
  additionalEntryPoints: entries.map(({ types }) => types),
});
const failed = configs.filter(
  (config) => !Extractor.invoke(config, { compilerState, localBuild: !check }).succeeded,
);
if (failed.length > 0) {
  console.error(
    'The public API differs from api/. If that is meant, run `npm run api` and commit the result.',
  );
  process.exitCode = 1;
}
