import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FakeServer, TOKEN } from '../home-assistant/server.js';
import { folderWith, startCommand } from '../support/command.js';

export const app = (body: string, more = '') => `import { App } from 'headgate/apps';
  export default class extends App { async onInitialize() { ${body} } ${more} }`;
export const logger = (text: string) =>
  app(
    `this.bus.onStateChange('sensor.n', (e) => this.logger.info(${text}, e.data.newState.state), { name: 'n' });`,
  );

export async function start(
  toml: string,
  files: Record<string, string | Uint8Array>,
  { token = TOKEN, flags = [] as string[] } = {},
) {
  const server = await FakeServer.start({ 'sensor.n': '0' });
  const head = `[home_assistant]\nurl = "${server.url}"\n`;
  const folder = folderWith({ 'headgate.toml': head + toml, ...files });
  return {
    server,
    folder,
    ...startCommand(['run', ...flags], folder, { HASS_TOKEN: token }),
    /** Replaces the file, as many editors do. */
    save(name: string, text: string) {
      writeFileSync(join(folder, 'saving'), name === 'headgate.toml' ? head + text : text);
      renameSync(join(folder, 'saving'), join(folder, name));
    },
  };
}
