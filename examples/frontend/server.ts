// Stands in for a slow server. With a real one, pass `ctx.signal` to `fetch`, and throw unless `response.ok`.
import type { ListenContext } from 'headgate/operators';

const RIVERS = [
  'Amazon',
  'Congo',
  'Danube',
  'Darling',
  'Mekong',
  'Murray',
  'Niger',
  'Nile',
  'Rhine',
  'Rhône',
];

export const server = { failing: false };

async function answerAfter(ms: number, ctx: ListenContext): Promise<void> {
  await ctx.sleep(ms);
  if (server.failing) throw new Error('The server answered 500');
}

export async function findRivers(query: string, ctx: ListenContext): Promise<string[]> {
  await answerAfter(1000, ctx);
  return RIVERS.filter((river) => river.toLowerCase().startsWith(query.toLowerCase()));
}

/** Resolves to the text that the server now holds. */
export async function storeDraft(text: string, ctx: ListenContext): Promise<string> {
  await answerAfter(2000, ctx);
  return text;
}
