import { inspect } from 'node:util';
import { it } from 'vitest';
import { createTopic, grant, type Right } from './admin.js';
import { KAFKA_LOGIN } from '../servers/kafka.js';
import { busOn, lifeOfAGroup, uniqueName, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

/** The rights in docs/reference/brokers/kafka.md, for a topic and a group that are both called `name`. */
const documented = (name: string): Record<string, Right> => ({
  events: ['topic', name, 'Read', 'Write'],
  letters: ['topic', `${name}.dead-letters.${name}`, 'Read', 'Write'],
  lanes: ['topic', `${name}.lanes.${name}.*`, 'Create', 'Read', 'Write', 'Delete'],
  group: ['group', name, 'Read'],
  laneGroups: ['group', `${name}.lanes.*`, 'Read'],
});

export function rightsTests(server: Server & { securedUrl?: string }) {
  async function setUp(change: (name: string) => Record<string, Right | undefined>) {
    const name = uniqueName();
    await createTopic(server, name);
    await createTopic(server, `${name}.dead-letters.${name}`, 1, { 'cleanup.policy': 'compact' });
    await grant(
      server,
      Object.values({ ...documented(name), ...change(name) }).filter((right) => right !== undefined),
    );
    return name;
  }
  const asApp = (name: string, options = {}) =>
    transportFor(server.securedUrl!, name, { driver: KAFKA_LOGIN, ...options });

  it('needs no more rights than the manual lists', async (t) => {
    const name = await setUp((name) => ({
      deleteLetters: ['topic', `${name}.dead-letters.${name}`, 'Delete'],
      deleteGroup: ['group', name, 'Delete'],
      deleteLaneGroups: ['group', `${name}.lanes.*`, 'Delete'],
    }));
    await lifeOfAGroup(t, server.securedUrl!, name, { driver: KAFKA_LOGIN });
  });

  const lacks: [string, (name: string) => Record<string, Right | undefined>][] = [
    [
      "rights Create, Read, Write and Delete on the topics that begin with 'N.lanes.N.'",
      () => ({ lanes: undefined }),
    ],
    [
      "right Delete on the topics that begin with 'N.lanes.N.'",
      (name) => ({ lanes: ['topic', `${name}.lanes.${name}.*`, 'Create', 'Read', 'Write'] }),
    ],
    ["right Read on the groups that begin with 'N.lanes.'", () => ({ laneGroups: undefined })],
    ["right Read on the group 'N'", () => ({ group: undefined })],
    ["right Read on the topic 'N'", (name) => ({ events: ['topic', name, 'Write'] })],
  ];
  it.for(lacks)('refuses to start without the %s', async ([message, change], t) => {
    const name = await setUp(change);
    const error = await busOn(t, asApp(name, { group: name }))
      .bus.start()
      .catch((error) => error);
    t.expect(error).toMatchObject({ code: 'refused' });
    t.expect(error.message.replaceAll(name, 'N')).toContain(`needs the ${message}`);
  });

  it('names the missing right or topic when a publish fails', async (t) => {
    const name = await setUp((name) => ({
      events: ['topic', name, 'Read'],
      missing: ['topic', `${name}-typo`, 'Write'],
    }));
    const publish = (topic: string) => busOn(t, asApp(topic, { sendTimeoutMs: 30_000 })).bus.publish('n', 1);
    await t.expect(publish(name)).rejects.toThrow(`needs the right Write on the topic '${name}'`);
    await t.expect(publish(`${name}-typo`)).rejects.toThrow(`the topic '${name}-typo' does not exist`);
  });

  it('is refused for a wrong password, and does not show it', async (t) => {
    const driver = { ...KAFKA_LOGIN, 'sasl.password': 'wr0ng' };
    const { bus, warnings } = busOn(t, asApp(uniqueName(), { driver }));
    const error = await bus.publish('n', 1).catch((error) => error);
    t.expect(error).toMatchObject({ code: 'refused', message: t.expect.stringContaining('SASL') });
    t.expect(inspect([error, warnings], { depth: null })).not.toContain('wr0ng');
  });
}
