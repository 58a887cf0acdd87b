import { Hono, type Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { checkHost } from './access.js';
import { deadLetterRoutes } from './dead-letter-routes.js';
import { failureRoutes } from './failure-routes.js';
import { feed } from './feed.js';
import { readinessOf } from '../collect/health.js';
import { scrapeResponse } from './metrics.js';
import type { MonitorOptions } from '../options.js';
import { pageResponse } from './page.js';
import { Sessions } from './sessions.js';
import type { Watcher } from '../collect/watcher.js';

const MAX_FEEDS = 32;

export function createRoutes(watcher: Watcher, options: MonitorOptions): Pick<Hono, 'fetch'> {
  const app = new Hono({ strict: false }).basePath(options.basePath?.replace(/\/$/, '') ?? '');
  const sessions = options.token === undefined ? undefined : new Sessions(options.token);
  const isAdmitted = (c: Context): boolean => sessions?.admits(c) ?? true;
  let feeds = 0;

  app.use(async (c, next) => {
    await next();
    c.res.headers.set('Cache-Control', 'no-store, no-transform');
    c.res.headers.set('X-Content-Type-Options', 'nosniff');
    c.res.headers.set('Cross-Origin-Resource-Policy', 'same-origin');
  });
  app.use(checkHost(options));
  app.use(async (c, next) => (watcher.closed ? c.json({ error: 'The monitor was closed' }, 503) : next()));

  // The page holds no data, and is where a person enters the token.
  app.get('/', pageResponse);

  // An orchestrator's probe has no token. It gets the verdict, and not the reasons, which may name hosts and files.
  app.get('/api/ready', (c) => {
    const readiness = readinessOf(watcher.vitals());
    const { ready } = readiness;
    return c.json(isAdmitted(c) ? readiness : { ready }, ready ? 200 : 503);
  });
  app.get('/api/health', (c) => {
    const health = watcher.health();
    const { status } = health;
    return c.json(isAdmitted(c) ? health : { status }, status === 'closed' ? 503 : 200);
  });

  app.use(async (c, next) => {
    if (isAdmitted(c)) return next();
    c.header('WWW-Authenticate', 'Bearer realm="headgate"');
    return c.json({ error: "Send the monitor's token, as 'Authorization: Bearer <token>'" }, 401);
  });
  if (sessions) {
    app.post('/api/session', (c) => (sessions.signIn(c), c.body(null, 204)));
    app.delete('/api/session', (c) => (sessions.signOut(c), c.body(null, 204)));
  }

  app.get('/api/listeners', (c) => c.json(watcher.listeners()));
  app.get('/api/listeners/:id{[0-9]+}', (c) => {
    const id = c.req.param('id');
    const report = watcher.report(Number(id));
    return report ? c.json(report) : c.json({ error: `No listener has the id ${id}` }, 404);
  });
  app.get('/api/bus', (c) => c.json(watcher.gauges()));
  app.get('/api/history', (c) => c.json(watcher.history.samples));
  app.get('/api/running', (c) => c.json(watcher.running()));
  app.get('/api/jobs', (c) => c.json(watcher.jobs()));
  app.get('/api/failed-loads', (c) => c.json(watcher.failedLoads()));
  app.route('/api', failureRoutes(watcher));
  app.get('/api/broker', async (c) => {
    await watcher.readDepths();
    return c.json(watcher.transit());
  });
  app.route('/api', deadLetterRoutes(watcher.broker?.transport, options));
  app.get('/api/feed', (c) => {
    if (feeds >= MAX_FEEDS)
      return c.json({ error: `The feed already has ${MAX_FEEDS} clients`, code: 'feed_full' }, 503);
    // Nobody would read the stream of a HEAD, or ever close it.
    if (c.req.method === 'HEAD') return c.body(null, 200, { 'Content-Type': 'text/event-stream' });
    feeds++;
    c.header('X-Accel-Buffering', 'no');
    const ends = [c.req.raw.signal, sessions?.endOf(c)].filter((signal) => signal !== undefined);
    return streamSSE(c, (stream) => feed(watcher, stream, ends).finally(() => feeds--));
  });
  app.get('/metrics', () => scrapeResponse(watcher));

  app.notFound((c) => c.json({ error: `The monitor has no route ${c.req.method} ${c.req.path}` }, 404));
  return app;
}
