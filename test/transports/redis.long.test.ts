import { chaosTest } from './chaos.js';
import { describeLong } from './long-run.js';
import { redisIsInstalled, startRedis } from './servers/redis.js';

const broker = {
  name: 'Redis',
  missing: redisIsInstalled() ? undefined : 'redis-server',
  start: () => startRedis({ durable: true }),
};

describeLong(broker, (server) => {
  chaosTest(server);
});
