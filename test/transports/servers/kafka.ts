import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire, Module } from 'node:module';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { findProgram, freePort, launch } from './process.js';

const cache = join(import.meta.dirname, '../../../.cache');
const home = join(cache, 'kafka-broker');

/** The broker's jars, which include Kafka's Java client. */
export const KAFKA_CLASS_PATH = join(home, 'libs/*');

// scripts/install-kafka-driver.sh builds the driver outside node_modules. Child processes inherit the path.
process.env.NODE_PATH = [process.env.NODE_PATH, join(cache, 'kafka/node_modules')]
  .filter(Boolean)
  .join(delimiter);
(Module as any)._initPaths();

export function loadKafkaDriver() {
  try {
    return createRequire(import.meta.url)('@confluentinc/kafka-javascript');
  } catch {
    return undefined;
  }
}

/** What has to be installed before `startKafka` and the transport work, if anything. */
export function kafkaIsMissing() {
  if (!loadKafkaDriver()) return 'the driver, with scripts/install-kafka-driver.sh';
  if (!existsSync(join(home, 'version')) || !findProgram('java'))
    return 'the broker, with scripts/install-kafka.sh';
  return undefined;
}

/** The login of the port `securedUrl`. This user has no rights until a test grants some. */
export const KAFKA_LOGIN = {
  'security.protocol': 'sasl_plaintext',
  'sasl.mechanisms': 'PLAIN',
  'sasl.username': 'app',
  'sasl.password': 's3cret',
};

const settings = (folder: string, port: number, secured: number, controller: number) => `
process.roles=broker,controller
node.id=1
log.dirs=${folder}/data
listeners=PLAINTEXT://127.0.0.1:${port},SASL_PLAINTEXT://127.0.0.1:${secured},CONTROLLER://127.0.0.1:${controller}
advertised.listeners=PLAINTEXT://127.0.0.1:${port},SASL_PLAINTEXT://127.0.0.1:${secured}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:${controller}
num.partitions=4

sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_app="s3cret";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS

# A single node.
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.min.isr=1

# Groups form and notice a death quickly.
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.heartbeat.interval.ms=300
group.consumer.heartbeat.interval.ms=300
group.coordinator.append.linger.ms=0
controller.quorum.append.linger.ms=0

# Few threads and small files.
num.network.threads=1
num.io.threads=2
background.threads=2
group.coordinator.threads=1
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=2097152
metric.reporters=
`;

const quietLog = ['defaultLogLevel=warn', 'log.kafka.server.KafkaRaftServer=info'];

/**
 * Apache's broker as one throwaway node on loopback. It creates a topic of 4 partitions when asked for one.
 * @param optimized Lets the JVM's optimizing compiler run, which only a long run repays.
 */
export async function startKafka({ optimized = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-kafka-'));
  const [port, secured, controller] = [await freePort(), await freePort(), await freePort()];
  cpSync(join(home, 'formatted'), join(folder, 'data'), { recursive: true });
  const file = join(folder, 'server.properties');
  writeFileSync(file, settings(folder, port, secured, controller));
  const args = [
    ...(optimized ? [] : ['-XX:TieredStopAtLevel=1']),
    ...['-Xms256m', '-Xmx1g', '-XX:+UseSerialGC', '-XX:-UsePerfData', '-Djava.net.preferIPv4Stack=true'],
    ...quietLog.map((setting) => `-Dorg.slf4j.simpleLogger.${setting}`),
    ...['-cp', KAFKA_CLASS_PATH, 'kafka.Kafka', file],
  ];
  const start = () => launch('java', args, /Kafka Server started/);
  let server = await start();
  return {
    url: `kafka://127.0.0.1:${port}`,
    securedUrl: `kafka://127.0.0.1:${secured}`,
    async restart() {
      await server.kill();
      server = await start().catch((error: Error) => {
        // Kafka sometimes finds one of its own ports taken after a restart (KAFKA-14908).
        if (!error.message.includes('Address already in use')) throw error;
        console.warn("Kafka's port is taken:\n", spawnSync('ss', ['-tanp'], { encoding: 'utf8' }).stdout);
        return start();
      });
    },
    async stop() {
      await server.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
