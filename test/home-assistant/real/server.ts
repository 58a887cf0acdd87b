import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { writeFiles } from '../../support/command.js';
import { freePort } from '../../transports/servers/process.js';

const python = join(import.meta.dirname, '../../../.cache/home-assistant/bin/python');

export const withHomeAssistant = existsSync(python);

if (!withHomeAssistant) {
  const reason = 'it is not installed. Run scripts/install-home-assistant.sh';
  if (process.env.HEADGATE_REQUIRE_ALL) throw new Error(`Cannot test against Home Assistant: ${reason}`);
  process.stderr.write(`Skipping tests against Home Assistant: ${reason}\n`);
}

/** Home Assistant itself, on loopback, with the entities of `config/configuration.yaml`. */
export class RealServer {
  /** All that it has logged. */
  log = '';
  readonly url: string;
  readonly #folder = mkdtempSync(join(tmpdir(), 'headgate-home-assistant-'));
  #child: ChildProcess | undefined;

  static async create() {
    return new RealServer(await freePort());
  }

  private constructor(port: number) {
    this.url = `http://127.0.0.1:${port}`;
    cpSync(join(import.meta.dirname, 'config'), this.#folder, { recursive: true });
    // Settings in YAML would be only a trial, after which it listens on every address.
    const data = { server_host: ['127.0.0.1'], server_port: port };
    writeFiles(this.#folder, { '.storage/http': JSON.stringify({ version: 1, key: 'http', data }) });
    process.on('exit', () => this.#child?.kill('SIGKILL'));
  }

  get tokens(): { admin: string; user: string } {
    return JSON.parse(readFileSync(join(this.#folder, 'tokens.json'), 'utf8'));
  }

  async start() {
    const child = (this.#child = spawn(python, [join(import.meta.dirname, 'launch.py'), this.#folder]));
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text: Buffer) => (this.log += text.toString()));
    const isRunning = async () => {
      if (child.exitCode !== null) throw new Error(`Home Assistant ended:\n${this.log}`);
      return (await this.api('config').catch(() => undefined))?.state === 'RUNNING';
    };
    await vi.waitUntil(isRunning, { timeout: 280_000, interval: 200 });
  }

  async stop() {
    const child = this.#child;
    if (child?.kill('SIGTERM')) await once(child, 'exit');
    this.#child = undefined;
  }

  async remove() {
    await this.stop();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** The REST API, so that a test acts and looks on without the code that it tests. */
  async api(path: string, body?: object): Promise<any> {
    const headers = { Authorization: `Bearer ${this.tokens.admin}` };
    const response = await fetch(`${this.url}/api/${path}`, {
      headers,
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
    return response.status === 404 ? undefined : response.json();
  }

  /** Moves a device as a person would, through the helper that it follows. */
  async set(helper: string, value: boolean | number) {
    await (typeof value === 'number'
      ? this.api('services/input_number/set_value', { entity_id: `input_number.${helper}`, value })
      : this.api(`services/input_boolean/turn_${value ? 'on' : 'off'}`, {
          entity_id: `input_boolean.${helper}`,
        }));
  }
}
