import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The path in a variable such as `CHROMIUM_PATH`, or else the first of the commands on PATH. If there is none, it says so. */
export function findBrowser(name: string, commands: string[]) {
  const variable = `${name.toUpperCase()}_PATH`;
  const { [variable]: given, HEADGATE_REQUIRE_ALL, PATH = '' } = process.env;
  if (given && !existsSync(given)) throw new Error(`${variable} is ${given}, but there is no such file`);

  const found =
    given ||
    commands
      .flatMap((command) => PATH.split(delimiter).map((folder) => join(folder, command)))
      .find((path) => existsSync(path));
  if (found) return found;

  const reason = `${name} is not installed. Put it on PATH, or set ${variable}`;
  if (HEADGATE_REQUIRE_ALL) throw new Error(reason);
  process.stderr.write(`Skipping the tests in ${name}: ${reason}\n`);
  return undefined;
}
