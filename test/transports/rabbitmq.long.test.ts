import { chaosTest } from './chaos.js';
import { describeLong } from './long-run.js';
import { rabbitmqIsInstalled, startRabbitmq } from './servers/rabbitmq.js';

const broker = {
  name: 'RabbitMQ',
  missing: rabbitmqIsInstalled() ? undefined : 'rabbitmq-server',
  start: () => startRabbitmq(),
};

describeLong(broker, (server) => {
  chaosTest(server);
});
