import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { basename, join } from 'node:path';
import { Argument, program } from 'commander';
import { markdownTable, summarise, svgChart } from './report.js';

const all = readdirSync(join(import.meta.dirname, 'suites')).map((file) => basename(file, '.js'));

program
  .name('npm run bench --')
  .addArgument(new Argument('[suites...]', 'the suites to run').choices(all).default(all))
  .option('--brief', 'one tiny round, to check that the benchmarks work')
  .option('--rounds <count>', "how many rounds, in place of each suite's own number", Number)
  .option('--chart <file>', 'also write an SVG chart')
  .parse();
const { brief, chart, rounds: givenRounds } = program.opts();

async function measure(suite, job, context) {
  const task = JSON.stringify({ suite, job, context, scale: brief ? 0.01 : 1 });
  const child = fork(join(import.meta.dirname, 'worker.js'), [task], { execArgv: ['--expose-gc'] });
  let figures;
  child.on('message', (message) => (figures = message));
  await once(child, 'close');
  if (!figures) throw new Error(`The benchmark failed: ${task}`);
  return figures;
}

/** A suite has `rows` and `measure`. It may have its own `rounds`, and a `start` for a server. */
async function runSuite(name) {
  const { rows, rounds = 11, start } = await import(`./suites/${name}.js`);
  const server = await start?.();
  if (start && !server) {
    const reason = `${name}: skipped, because its server is not installed`;
    if (process.env.HEADGATE_REQUIRE_ALL) throw new Error(reason);
    console.error(reason);
    return [];
  }
  const jobs = rows.flatMap(({ ours, peer }) => (peer ? [ours, peer] : [ours]));
  const samples = new Map(jobs.map((job) => [JSON.stringify(job), []]));
  try {
    for (let round = 1; round <= (brief ? 1 : (givenRounds ?? rounds)); round++) {
      console.error(`${name}: round ${round}`);
      for (const [job, taken] of samples) taken.push(await measure(name, JSON.parse(job), server?.url));
    }
  } finally {
    await server?.stop();
  }
  return rows.map((row) =>
    summarise(row, samples.get(JSON.stringify(row.ours)), samples.get(JSON.stringify(row.peer))),
  );
}

const results = [];
for (const name of program.processedArgs[0]) results.push(...(await runSuite(name)));

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model}\n`);
console.log(markdownTable(results));
if (brief) console.log('\nA brief run shows that the benchmarks work. Its figures mean nothing.');
if (chart) writeFileSync(chart, svgChart(results));
