// Each TypeScript block of the manual is a module. CONTRIBUTING.md says which ones are run.
import { writeFiles } from '../support/command.js';
import type { pages } from './pages.js';

/** The blocks of these pages. Each page has a folder, in which a block that names its file keeps that name. */
export const examplesOf = (manual: typeof pages) =>
  manual.flatMap(({ path, tokens }) =>
    tokens
      .flatMap((token) =>
        token.type === 'code' && /^(tsx?|typescript)\b/.test(token.lang ?? '') ? token : [],
      )
      .map(({ lang, text }, index) => {
        const name =
          /^\/\/ (\S+\.tsx?)\n/.exec(text)?.[1] ??
          `example-${index + 1}.${lang.startsWith('tsx') ? 'tsx' : 'ts'}`;
        const complete = !lang.includes('no-run') && !/^declare /m.test(text);
        const isTest = text.includes("from 'vitest'");
        return {
          file: `${path.replace(/\.md$/, '').replaceAll('/', '-')}/${name}`,
          text: text as string,
          isProgram: complete && !isTest,
          isTest: complete && isTest,
        };
      }),
  );

export function writeExamples(folder: string, examples: ReturnType<typeof examplesOf>) {
  writeFiles(folder, Object.fromEntries(examples.map(({ file, text }) => [file, `${text}\nexport {};\n`])));
}
