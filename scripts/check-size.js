// Bundles single exports of the built package as a frontend would, with Vite's defaults and RxJS left out.
import { gzipSync } from 'node:zlib';
import { build } from 'vite';

/** In bytes, minified and gzipped: a little above the measured sizes, so that growth is noticed. */
const limits = { createBus: 17_500, gate: 2800 };

/** The operators that an export is made of. It must bring in no other. */
const parts = {
  createBus: ['listen', 'debounce', 'throttle', 'mode', 'gate'],
  listen: ['debounce', 'throttle', 'mode', 'gate'],
};

const CORE = /dist\/(support|engine|operators|bus)\/|entry\.js$/;

async function bundle(name, from) {
  const entry = `${process.cwd()}/entry.js`;
  const source = `import { ${name} } from '${from}'; self.x = ${name};`;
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
  return output[0];
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

// Classes, such as the errors, are not operators.
const operators = Object.keys(await import('../dist/operators/index.js')).filter((name) =>
  /^[a-z]/.test(name),
);

for (const name of ['createBus', ...operators]) {
  const { code, modules } = await bundle(
    name,
    `./dist/${name === 'createBus' ? 'bus' : 'operators'}/index.js`,
  );
  const bytes = gzipSync(code, { level: 9 }).length;
  console.log(`${name}: ${bytes} bytes${name in limits ? `, of at most ${limits[name]}` : ''}`);
  if (bytes > limits[name]) fail(`${name} is ${bytes - limits[name]} bytes over its limit`);

  for (const [file, { renderedExports }] of Object.entries(modules)) {
    if (!CORE.test(file)) fail(`${name} must not bring in ${file}`);
    for (const other of renderedExports.filter((it) => it !== name && operators.includes(it))) {
      if (!parts[name]?.includes(other)) fail(`${name} must not bring in the operator ${other}`);
    }
  }
}
