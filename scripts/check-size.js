// Bundles single exports of the built package as a frontend would, with Vite's defaults and RxJS left out.
import { gzipSync } from 'node:zlib';
import { build } from 'vite';

/** In bytes, minified and gzipped: a little above the measured sizes, so that growth is noticed. */
const limits = { createBus: 32_000, gate: 5800 };

const CORE = /dist\/(support|engine|operators|bus)\/|entry\.js$/;

/** The files that each export of `headgate/browser` may bring in, beside the core. */
const BROWSER = {
  indexedDbTransport: /dist\/(adapters\/browser\/(indexed-db\/|locks)|broker\/|shared\/)/,
  bridge: /dist\/adapters\/browser\/(bridge\/|locks)/,
  online$: /dist\/adapters\/browser\/online/,
};

/** @param imports The folder in dist/ of each export that the bundle uses. */
async function bundle(imports) {
  const entry = `${process.cwd()}/entry.js`;
  const source = Object.entries(imports)
    .map(([name, from]) => `import { ${name} } from './dist/${from}/index.js'; self.${name} = ${name};`)
    .join('');
  const { output } = await build({
    configFile: false,
    logLevel: 'warn',
    plugins: [
      {
        name: 'entry',
        resolveId: (id) => (id === entry ? id : undefined),
        load: (id) => (id === entry ? source : undefined),
      },
    ],
    build: { write: false, modulePreload: false, rolldownOptions: { input: entry, external: ['rxjs'] } },
  });
  return { bytes: gzipSync(output[0].code, { level: 9 }).length, modules: output[0].modules };
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

function report(name, bytes) {
  console.log(`${name}: ${bytes} bytes${name in limits ? `, of at most ${limits[name]}` : ''}`);
  if (bytes > limits[name]) fail(`${name} is ${bytes - limits[name]} bytes over its limit`);
}

// Classes, such as the errors, are not operators.
const operators = Object.keys(await import('../dist/operators/index.js')).filter((name) =>
  /^[a-z]/.test(name),
);

for (const name of ['createBus', ...operators]) {
  const { bytes, modules } = await bundle({ [name]: name === 'createBus' ? 'bus' : 'operators' });
  report(name, bytes);

  for (const file of Object.keys(modules)) {
    // Operators share their steps, but none is made of another.
    const operator = /dist\/operators\/(\w+)\.js/.exec(file)?.[1];
    const isAnother = operator !== name && operators.includes(operator);
    if (isAnother || !CORE.test(file)) fail(`${name} must not bring in ${file}`);
  }
}

// These are of no use without a bus, so each is measured as what it adds to one.
const bus = await bundle({ createBus: 'bus' });
for (const name of Object.keys(await import('../dist/adapters/browser/index.js'))) {
  const { bytes, modules } = await bundle({ createBus: 'bus', [name]: 'adapters/browser' });
  report(name, bytes - bus.bytes);
  for (const file of Object.keys(modules)) {
    if (!CORE.test(file) && !BROWSER[name].test(file)) fail(`${name} must not bring in ${file}`);
  }
}
