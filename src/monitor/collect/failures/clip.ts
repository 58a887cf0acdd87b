/** The copy matters: a slice would keep the whole of a long string alive. */
export const clip = (text: string, length: number): string =>
  text.length > length ? `${structuredClone(text.slice(0, length))}…` : text;
