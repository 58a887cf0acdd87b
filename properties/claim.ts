import fc from 'fast-check';

/** One statement about Headgate, with the property that tests it. It needs no test runner. */
export interface Claim {
  /** Also the name of its file. */
  readonly name: string;
  /** How many cases a full run tries. They catch every planted fault. */
  readonly runs: number;
  /** What its cases are, if each is not one bus with its listeners and its load. */
  readonly otherCases?: string;
  readonly property: fc.IAsyncProperty<any>;
}

export interface Trial {
  seed?: number;
  /** Goes straight to one case of that seed. */
  path?: string;
  runs?: number;
  /** Reports the first failing case as it is. */
  unshrunk?: boolean;
}

export const DEFAULT_SEED = 1;

/** Reads `HEADGATE_SEED`, which is `seed` or `seed:path`, where there is an environment to read. */
export function trialFromEnvironment(): Trial {
  const setting = (globalThis as { process?: NodeJS.Process }).process?.env.HEADGATE_SEED;
  if (!setting) return {};
  const [, seed, path] = /^(-?\d+)(?::([\d:]+))?$/.exec(setting) ?? [];
  if (!seed) throw new TypeError(`HEADGATE_SEED must be a seed, or seed:path; got '${setting}'`);
  return { seed: Number(seed), path };
}

/** Rejects with the shrunk counterexample, and the command that replays it. */
export async function prove({ name, runs, property }: Claim, trial: Trial = trialFromEnvironment()) {
  await fc.assert(property, {
    seed: trial.seed ?? DEFAULT_SEED,
    numRuns: trial.path ? 1 : (trial.runs ?? runs),
    ...(trial.path && { path: trial.path }),
    endOnFailure: trial.unshrunk ?? !!trial.path,
    // Bias depends on a case's position, and would spend the early ones on trivial systems.
    unbiased: true,
    reporter({ failed, seed, counterexamplePath, counterexample, errorInstance }) {
      if (!failed) return;
      const replay = `HEADGATE_SEED=${seed}:${counterexamplePath} npx vitest run properties -t '^${name} holds'`;
      const reason = errorInstance instanceof Error ? errorInstance.message : String(errorInstance);
      const shown = fc.stringify(counterexample?.[0]).replaceAll('__proto__:null,', '');
      throw new Error(`${name} does not hold: ${reason}\nCounterexample: ${shown}\nReplay: ${replay}`);
    },
  });
}

/** For `npm test`: the first fifth of a full run. */
export const proveBriefly = (claim: Claim) =>
  prove(claim, { ...trialFromEnvironment(), runs: Math.ceil(claim.runs / 5) });

/** Takes the message as a function where building it would slow the cases that pass. */
export function ensure(condition: unknown, message: string | (() => string)): asserts condition {
  if (!condition) throw new Error(typeof message === 'string' ? message : message());
}

export function ensureSame(actual: unknown, expected: unknown, what: string) {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  ensure(got === wanted, () => `${what}:\n  got      ${got}\n  expected ${wanted}`);
}
