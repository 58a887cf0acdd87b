/** Two 32-bit FNV-1a hashes, as 16 hexadecimal digits. They are stored, so the function must not change. */
export function hashOf(value: unknown, bytes: Uint8Array = new Uint8Array()): string {
  let [a, b] = [0x811c9dc5, 0x01234567];
  for (const chunk of [bytes, new TextEncoder().encode(JSON.stringify(value))]) {
    for (const byte of chunk) {
      a = Math.imul(a ^ byte, 0x01000193);
      b = Math.imul(b ^ byte, 0x01000193) ^ (a >>> 15);
    }
  }
  return [a, b].map((hash) => (hash >>> 0).toString(16).padStart(8, '0')).join('');
}
