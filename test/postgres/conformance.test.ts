import { createOutbox } from 'headgate/postgres';
import { transportConformance } from 'headgate/testing';
import { createTransport } from 'headgate/transport';
import pg from 'pg';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { tableTransport } from '../../src/adapters/postgres/outbox/table-transport.js';
import { useServer, withPostgres } from './support.js';

describe.skipIf(!withPostgres)("the outbox's table, by the conformance suite", { concurrent: true }, () => {
  const server = useServer();
  const migrated = new Map<string, Promise<void>>();
  let pool: pg.Pool;
  beforeAll(() => void (pool = new pg.Pool({ connectionString: server.url, max: 80 }).on('error', () => {})));
  afterAll(() => pool.end());

  const cases = transportConformance({
    createTransport(options, schema) {
      const table = tableTransport({
        pool,
        schemaName: schema,
        isRelay: true,
        pollMs: 200,
        claimIdleMs: 30_000,
        abandoned: new Set(),
      });
      if (!migrated.has(schema)) migrated.set(schema, createOutbox(pool, { schema }).migrate());
      return createTransport(
        { ...table, connect: (context) => migrated.get(schema)!.then(() => table.connect(context)) },
        options,
      );
    },
    capabilities: {
      keepsEventsWithoutGroup: true,
      totalOrder: true,
      keyAffinity: false,
      countsDeliveries: true,
      individualAcks: true,
      isolatesCrashes: true,
      lanes: true,
      skipsBlockedKeys: true,
      keepsFailureCounts: true,
      severalGroups: false,
    },
    timeoutMs: 50_000,
  });
  for (const { name, run } of cases) it(name, run);
});
