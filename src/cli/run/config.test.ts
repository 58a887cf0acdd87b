import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folderWith } from '../../../test/support/command.js';
import { readConfig } from './config.js';

const read = (text: string | Uint8Array) => readConfig(join(folderWith({ 'h.toml': text }), 'h.toml'));

const FILE = `[lifecycle]
max_background_tasks = 0
max_backlog = "none"

[home_assistant]
url = "http://127.0.0.1:8123"

[apps.house]
module = 'apps/house.ts'
config.room = "Küche"
config.text = '''
one
two'''
`;

it.each([FILE, `\uFEFF${FILE.replaceAll('\n', '\r\n').replace('apps/', 'apps\\')}`])(
  'reads file %#',
  (text) => {
    const { lifecycle, home_assistant, apps } = read(text);
    expect(lifecycle).toMatchObject({ max_background_tasks: 0, max_backlog: 'none' });
    expect(home_assistant?.url).toBe('http://127.0.0.1:8123');
    expect([...apps.values()]).toEqual([
      {
        name: 'house',
        module: expect.stringMatching(/headgate-\w+.apps.house\.ts$/),
        config: { room: 'Küche', text: 'one\ntwo' },
      },
    ]);
  },
);

it.each<[string | Uint8Array, RegExp]>([
  ['[lifecycel]', /unknown key 'lifecycel'; allowed: lifecycle, home_assistant/],
  ['[lifecycle]\nslots = 5', /lifecycle: unknown key 'slots'; allowed: max_concurrent_dispatches/],
  [
    '[lifecycle]\nmax_concurrent_dispatches = 0',
    /max_concurrent_dispatches: must be a whole number, 1 or more$/,
  ],
  ['[lifecycle]\nmax_backlog = "5"', /or "none"; a number has no quotes/],
  ['[lifecycle]\nlog_level = "loud"', /log_level: must be one of 'debug', 'info'/],
  ['[home_assistant]\nurl = "homeassistant.local:8123"', /url: must be an http/],
  ['[transport]\ntype = "nats"', /transport.type: must be one of 'redis'/],
  ['[transport]\ntype = "kafka"\ngroup = "g"\nbroker = "b"', /unknown key 'broker'; allowed: type, brokers/],
  ['lifecycle = 5\napps.a = 1', /lifecycle: must be a table[^]*apps.a: must be a table/],
  ['[home]\ntime_zone = "Paris"\nlatitude = 48', /time_zone: must be the name[^]*longitude: is missing/],
  ['storage.database = "a"\nmonitor.database = "b"', /monitor.database: leave it out/],
  ['[monitor]\nport = 70000', /monitor.port: must be a whole number from 0 to 65535/],
  ['[apps.a]\nphone = "x"', /module: is missing[^]*unknown key 'phone'.*\[apps.a.config\]/],
  ['[apps.a]\nmodule = "apps\\house.ts"', /h.toml:2:\d+: .*single quotes/],
  ['[apps.a]\nmodule = “a.ts”', /h.toml:2:\d+: .*curly quotes/],
  ['[apps.a]\nmodule\u00a0= "a.ts"', /h.toml:2:\d+: .*no-break/],
  [FILE.replaceAll('\n', '\r'), /CR alone/],
  [Buffer.from(`\uFEFF${FILE}`, 'utf16le'), /not UTF-8/],
  [Buffer.from(FILE, 'latin1'), /not UTF-8/],
  ['#'.repeat(2 ** 20 + 1), /over 1 MB/],
])('names fault %#', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

it.each(['token = "se.cr.et"', 'token_env = "se.cr.et"', 'token = se.cr.et', 'url = "http://me:se.cr.et@a"'])(
  'does not show the secret in %s',
  (line) => {
    expect(() => read(`[home_assistant]\n${line}`)).toThrow(/^(?![^]*se\.cr\.et)/);
  },
);
