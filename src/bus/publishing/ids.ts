/**
 * Makes the ids of one bus: random bits, then a count in base 36. `crypto.randomUUID` is slower, and
 * missing outside a secure context. The last digit comes from a string, because formatting a new number
 * for each event would be a seventh of the cost of a publish.
 */
export function createIds(): () => string {
  const words = crypto.getRandomValues(new Uint32Array(3));
  const prefix = Array.from(words, (word) => word.toString(36).padStart(7, '0')).join('');
  let count = 0;
  let head = '';
  return () => {
    const digit = count % 36;
    if (digit === 0) head = `${prefix}-${(count / 36).toString(36)}`;
    count++;
    return head + '0123456789abcdefghijklmnopqrstuvwxyz'.charAt(digit);
  };
}
