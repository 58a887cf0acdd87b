/** 96 random bits. A runtime with no `crypto`, as React Native is, seeds `Math.random` for each process. */
function randomPrefix(): string {
  const words = Uint32Array.from({ length: 3 }, () => Math.random() * 2 ** 32);
  (globalThis.crypto as Crypto | undefined)?.getRandomValues(words);
  return Array.from(words, (word) => word.toString(36).padStart(7, '0')).join('');
}

/**
 * Makes the ids of one bus: random bits, then a count in base 36. The bits are drawn for the first id, since
 * some runtimes forbid that while a module loads. The last digit comes from a string, because formatting a
 * new number for each event would be a seventh of the cost of a publish.
 */
export function createIds(): () => string {
  let prefix: string | undefined;
  let count = 0;
  let head = '';
  return () => {
    const digit = count % 36;
    if (digit === 0) head = `${(prefix ??= randomPrefix())}-${(count / 36).toString(36)}`;
    count++;
    return head + '0123456789abcdefghijklmnopqrstuvwxyz'.charAt(digit);
  };
}
