import { Hono } from 'hono';
import type { FailureGroup, FailureGroupPage } from '../api-types.js';
import { byKind } from '../collect/failures/fair-share.js';
import { MAX_FAILURES } from '../collect/failures/failure-log.js';
import { keyOf, listenerKeyOf } from '../listener-key.js';
import { wholeNumberIn } from './query.js';
import { matcher } from '../search.js';
import type { Watcher } from '../collect/watcher.js';

const ONGOING_MS = 60_000;

/** Latest first. Groups that still grow go by their first failure, or they would keep changing places. */
function latestFirst(groups: FailureGroup[], now: number): FailureGroup[] {
  const rank = ({ time }: FailureGroup): number => Math.min(time, now - ONGOING_MS);
  return groups.reverse().sort((a, b) => rank(b) - rank(a) || b.first_time - a.first_time);
}

export function failureRoutes(watcher: Watcher): Hono {
  const app = new Hono({ strict: false });

  app.get('/failures', (c) => {
    const limit = wholeNumberIn(c, 'limit', 1, MAX_FAILURES) ?? 100;
    return c.json(watcher.failures.list().slice(0, limit));
  });

  app.get('/failure-groups', (c) => {
    const limit = wholeNumberIn(c, 'limit', 1, MAX_FAILURES) ?? 100;
    const offset = wholeNumberIn(c, 'offset', 0) ?? 0;
    const occurrence = wholeNumberIn(c, 'occurrence', 1) ?? 1;
    const { search = '', app = null, name } = c.req.query();
    const owner = name === undefined ? undefined : keyOf({ app, name, occurrence });
    const matches = matcher(search);
    const found = watcher.groups.list().filter((group) => {
      if (owner !== undefined && listenerKeyOf(group) !== owner) return false;
      const { listener, app, topic, error_name, error_message, outcome } = group;
      return matches(listener, app, topic, error_name, error_message, outcome);
    });
    const ordered = byKind(latestFirst(found, watcher.now()), (group) => [
      listenerKeyOf(group),
      group.error_name,
      group.error_message,
    ]);
    return c.json({
      groups: ordered.slice(offset, offset + limit),
      total: found.length,
      failure_count: found.reduce((sum, { count }) => sum + count, 0),
      store_unread: watcher.storeUnread,
    } satisfies FailureGroupPage);
  });
  return app;
}
