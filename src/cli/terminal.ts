/** The real standard output, even after `divertStandardOutput`. */
export const writeOut = process.stdout.write.bind(process.stdout);

/** Shows control characters, so that a name from a file cannot move the cursor or forge a line. */
export function printable(text: string): string {
  return text.replace(
    /\p{Cc}/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

export function printError(message: string): void {
  process.stderr.write(`headgate: ${message.split('\n').map(printable).join('\n')}\n`);
}

/** Sends what anyone else writes to standard output to standard error. */
export function divertStandardOutput(): void {
  process.stdout.write = process.stderr.write.bind(process.stderr);
}

export async function flushOutput(): Promise<void> {
  await new Promise((done) => writeOut('', done));
  await new Promise((done) => process.stderr.write('', done));
}

export const printLine = (line: string): void => void writeOut(`${printable(line)}\n`);
