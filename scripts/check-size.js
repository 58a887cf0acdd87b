// Bundles single exports of the built package as a frontend would, with Vite's defaults and RxJS left out.
import { gzipSync } from 'node:zlib';
import { build } from 'vite';

/** In bytes, minified and gzipped. Where the target is missed, `limit` keeps the miss from growing. */
const budgets = [
  { name: 'createBus', from: 'dist/bus/index.js', target: 8000, limit: 11_500 },
  { name: 'gate', from: 'dist/operators/index.js', target: 2000, limit: 2000 },
];

async function bundle({ name, from }) {
  const entry = `${process.cwd()}/entry.js`;
  const { output } = await build({
    configFile: false,
    logLevel: 'warn',
    plugins: [
      {
        name: 'entry',
        resolveId: (id) => (id === entry ? id : undefined),
        load: (id) => (id === entry ? `import { ${name} } from './${from}'; self.x = ${name};` : undefined),
      },
    ],
    build: { write: false, modulePreload: false, rolldownOptions: { input: entry, external: ['rxjs'] } },
  });
  return output[0];
}

for (const budget of budgets) {
  const { code, moduleIds } = await bundle(budget);
  const bytes = gzipSync(code, { level: 9 }).length;
  const { name, target, limit } = budget;
  console.log(
    `${name}: ${bytes} bytes; target ${target}, ${bytes <= target ? 'met' : 'MISSED'}; limit ${limit}`,
  );
  const strangers = moduleIds.filter(
    (id) => !/dist\/(support|engine|operators|bus(?!\/transport\/))\/|rxjs-for-await|entry\.js$/.test(id),
  );
  if (strangers.length > 0) console.error(`${name} must not bundle: ${strangers.join(', ')}`);
  if (bytes > limit || strangers.length > 0) process.exitCode = 1;
}
