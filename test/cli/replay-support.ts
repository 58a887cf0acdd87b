import { folderWith, startCommand } from '../support/command.js';

export const MINUTE = 60_000;
export const START = Date.UTC(2020, 0, 1);
export const lines = (...events: object[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');
export const at = (minutes: number, topic = 'a') => ({
  topic,
  data: minutes,
  time: new Date(START + minutes * MINUTE),
});
export const app = (body: string) => `export default async function (bus: any) { ${body} }`;
export const COUNT_ALL = app(`bus.on('*', () => {}, { name: 'all' });`);

export function start(recording: string | Uint8Array, module: string, ...flags: string[]) {
  const folder = folderWith({ 'events.jsonl': recording, 'app.ts': module });
  return startCommand(['replay', 'events.jsonl', '--app', 'app.ts', ...flags], folder);
}

export async function replayJson(recording: string | Uint8Array, module: string, ...flags: string[]) {
  const result = await start(recording, module, '--json', ...flags).ended;
  const stats = JSON.parse(result.stdout);
  const outcomes = Object.fromEntries(stats.listeners.map((each: any) => [each.name, each.outcomes]));
  return { ...result, stats, outcomes };
}
