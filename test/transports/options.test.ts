import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import { kafkaTransport } from 'headgate/kafka';
import { memoryTransport } from 'headgate/memory';
import { rabbitmqTransport } from 'headgate/rabbitmq';
import { redisTransport } from 'headgate/redis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { loadDriver } from '../../src/broker/driver.js';
import { configFrom } from '../../src/cli/transport-source.js';
import { transportFaults, transportFrom } from '../../src/cli/transport-config.js';
import { folderWith } from '../support/command.js';
import { capabilities } from './capabilities.js';

// Nothing here connects: a transport does so only at its first use.
const url = 'redis://127.0.0.1:1';

it.each<[(options: any) => unknown, unknown, RegExp]>([
  [memoryTransport, { prefetch: 0 }, /memoryTransport: prefetch must be a whole number from 1/],
  [memoryTransport, { broker: {} }, /broker must be a MemoryBroker/],
  [redisTransport, { url, grup: 'a' }, /unknown option 'grup'; allowed: url, .*stream.*group/],
  [redisTransport, { url, claimIdleMs: 1 }, /claimIdleMs must be milliseconds from 100/],
  [redisTransport, { url, driver: 's3cret' }, /driver must be an object/],
  [redisTransport, 'redis://:s3cret@host', /options must be an object/],
  [redisTransport, {}, /url must be like redis:/],
  [redisTransport, { url: 'amqp://me:s3cret@host' }, /url must be like redis:/],
  [redisTransport, { url: 'redis://me:12/s3cret@host' }, /percent-encoded/],
  [redisTransport, { url: 'redis://me:s3cret%@host' }, /%25/],
  [
    redisTransport,
    { url, sentinels: ['me:s3cret@host:1'] },
    /sentinels must be an array of one or more 'host:port'/,
  ],
  [rabbitmqTransport, { url: [] }, /url must be like amqp:/],
  [rabbitmqTransport, { url: ['amqp://host', 'me:s3cret@host'] }, /url must be like amqp:/],
  [rabbitmqTransport, { url: 'me:s3cret@host' }, /url must be like amqp:/],
  [rabbitmqTransport, { url: 'amqp://host', group: 'g'.repeat(250) }, /at most 180 bytes/],
  [kafkaTransport, { brokers: 'host:1' }, /brokers must be an array/],
  [kafkaTransport, { brokers: ['me:s3cret@host:1'] }, /brokers must be an array/],
  [kafkaTransport, { brokers: ['host:1'], topic: '^a.*' }, /topic must be at most 117 letters/],
  [kafkaTransport, { brokers: ['host:1'], group: 'a b' }, /group must be at most 117 letters/],
])('a wrong option fails at the call, and shows no password: %#', (make, options, message) => {
  expect(() => make(options)).toThrow(message);
  expect(() => make(options)).not.toThrow('s3cret');
});

it('a missing driver gives its install command, and a broken one its own error', () => {
  const require = createRequire(import.meta.url);
  expect(() => loadDriver('someTransport', 'absent-driver', require)).toThrow(
    'someTransport needs the package absent-driver. Install it with: npm install absent-driver',
  );
  expect(() => loadDriver('someTransport', 'broken', () => require('its-part'))).toThrow(
    "find module 'its-part'",
  );
});

it('the table of capabilities in the docs matches the flags that the suite runs with', () => {
  const manual = readFileSync(new URL('../../docs/reference/brokers.md', import.meta.url), 'utf8');
  const section = /## Capabilities([^]+?)\n## /.exec(manual)![1]!;
  // A flag in the prose is everyone's. A row of the table ends with those that lack it.
  const flags = [...section.matchAll(/`(\w+)`(?:.*\| (.+?) +\|$)?/gm)];
  const flagsOf = (name: string) =>
    Object.fromEntries(flags.map(([, flag, lacking = '']) => [flag, !lacking.toLowerCase().includes(name)]));
  expect(Object.fromEntries(Object.keys(capabilities).map((name) => [name, flagsOf(name)]))).toEqual(
    capabilities,
  );
});

describe('the [transport] table', () => {
  it.each([
    { type: 'redis', group: 'g' },
    { type: 'redis', group: 'g', url, url_env: 'URL' },
    { type: 'redis', group: 'g', url, exchange: 'e' },
    { type: 'rabbitmq', url },
    { type: 'kafka', group: 'g', url },
    { type: 'nats', group: 'g', url },
  ])('refuses %j', (table) => {
    expect(transportFaults(table)).not.toEqual([]);
  });

  it.each([
    ['topics', ['order.*'], 'topics'],
    ['max_held', 0, 'maxHeld'],
    ['max_hold_ms', 60_000, 'maxHoldMs'],
  ])('takes %s, and passes it on', async (key, value, option) => {
    const table = { type: 'redis', group: 'g', url } as const;
    expect(transportFaults({ ...table, [key]: value })).toEqual([]);
    await expect(transportFrom({ ...table, [key]: -1 })).rejects.toThrow(`${option} must be`);
  });

  it('takes secrets from the environment, and names a variable that is missing', async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const config = {
      type: 'redis',
      group: 'g',
      url_env: 'TEST_URL',
      driver_env: { password: 'TEST_PASSWORD' },
    } as const;
    expect(transportFaults(config)).toEqual([]);
    await expect(transportFrom(config)).rejects.toThrow('TEST_PASSWORD is not set');
    vi.stubEnv('TEST_PASSWORD', 's3cret');
    vi.stubEnv('TEST_URL', 'http://host');
    await expect(transportFrom(config)).rejects.toMatchObject({
      name: 'CommandError',
      message: expect.stringContaining('url must be'),
    });
    vi.stubEnv('TEST_URL', url);
    expect((await transportFrom(config)).stats().sent).toBe(0);
  });

  it('is read by headgate dead-letters, with flags on top', async () => {
    const folder = folderWith({
      'good.toml': `\ufeff[transport]\r\ntype = "redis"\r\nurl = "${url}"\r\ngroup = "a"\r\n`,
      'bad.toml': '[transport]\nurl = "redis://:s3cret@host\n',
      'none.toml': '',
      'latin.toml': Buffer.from('[transport]\nurl = "redis://:café@host"', 'latin1'),
    });
    const from = (file: string, more = {}) => configFrom({ config: `${folder}/${file}.toml`, ...more });
    expect(from('good', { group: 'b', name: 's' })).toEqual({
      type: 'redis',
      url,
      group: 'b',
      stream: 's',
    });
    expect(() => from('none')).toThrow('has no [transport] table');
    expect(() => from('absent', { url: '' })).toThrow(/Give --url and --group.*HEADGATE_URL/);
    expect(() => from('latin')).toThrow('is not UTF-8');
    expect(() => configFrom({ url })).toThrow('--group is required');
    const error = await Promise.resolve('bad')
      .then(from)
      .catch((error) => error);
    expect(error.message).toContain('bad.toml:2:');
    expect(inspect(error)).not.toContain('s3cret');
  });
});
