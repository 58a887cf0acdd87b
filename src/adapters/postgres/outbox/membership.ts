import { createHash, randomUUID } from 'node:crypto';
import type { OwnConnection, Query } from './own-connection.js';
import { CHANNEL, GROUP_CHANNEL } from './tables.js';

const POLL_MS = { direct: 1000, pooled: 100 };

/** For writes that a crash of the server may undo: it ends every claim anyway, and a row may come twice. */
export const WITHOUT_WAITING_FOR_DISK = 'SET LOCAL synchronous_commit = off;';

/** A condition on a row of `outbox_relays`. */
export const IS_DEAD =
  '(expires_at < now() OR pid IS NOT NULL AND NOT EXISTS (SELECT FROM pg_stat_get_activity(outbox_relays.pid)))';

export const takenForDead = (): Error =>
  new Error('another relay took this one for dead, and ended its claims');

/** Each is called at its notice, and both after each poll. */
interface Watcher {
  readonly queue: () => void;
  readonly group: () => void;
}

/**
 * One relay's place among those of an outbox, for the life of one connection.
 *
 * It has a row in `outbox_relays`, and its claims end with that row: when it has not been renewed for
 * `claimIdleMs`, or when the relay's server process is gone. The relay gives up its connection before the
 * time runs out, so it is not still at work when another takes over.
 *
 * Behind a pooler, server processes come and go while the relay lives, and `LISTEN` would stay with one of
 * them. There only the time counts, and the relay polls more often instead.
 */
export class Membership {
  readonly id = randomUUID();
  readonly pollMs: number;
  readonly #connection: OwnConnection;
  readonly #pid: number | null;
  readonly #watcher: Watcher;
  /** The same for all relays of this outbox. */
  readonly #lockKey: number;
  #renewal: NodeJS.Timeout | undefined;
  #nextPoll: NodeJS.Timeout | undefined;
  #deadline: NodeJS.Timeout | undefined;

  static async join(connection: OwnConnection, watcher: Watcher): Promise<Membership> {
    const pid = await connection.ownPid();
    if (pid !== null) await connection.listen({ [CHANNEL]: watcher.queue, [GROUP_CHANNEL]: watcher.group });
    connection.context.signal.throwIfAborted();
    const membership = new Membership(connection, pid, watcher);
    await membership.#renew(true);
    return membership;
  }

  private constructor(connection: OwnConnection, pid: number | null, watcher: Watcher) {
    const { schema, config, context } = connection;
    this.pollMs = config.pollMs ?? (pid === null ? POLL_MS.pooled : POLL_MS.direct);
    this.#connection = connection;
    this.#pid = pid;
    this.#watcher = watcher;
    this.#lockKey = createHash('sha256').update(schema).digest().readUIntBE(0, 3);
    context.signal.addEventListener('abort', () => {
      clearTimeout(this.#renewal);
      clearTimeout(this.#nextPoll);
      clearTimeout(this.#deadline);
      if (this.#deadline) config.abandoned.add(this.id);
    });
  }

  /** Runs `work` while no other relay of this outbox claims. */
  inTurn<T>(work: (query: Query) => Promise<T>, opening: string): Promise<T> {
    return this.#connection.transaction(
      work,
      `SELECT pg_advisory_xact_lock(hashtext('headgate.outbox'), ${this.#lockKey}); ${opening}`,
    );
  }

  /** Stores what the relay tells the others of its listeners. Null withdraws it. */
  async announce(text: string | null): Promise<void> {
    const { schema, config } = this.#connection;
    await this.#connection.query(
      `UPDATE ${schema}.outbox_relays SET announcement = $2 WHERE id = $1 RETURNING pg_notify('${GROUP_CHANNEL}', $3)`,
      [this.id, text, config.schemaName],
    );
  }

  /** Renews this relay's row, ends the claims of dead relays, and polls. It repeats until the connection ends. */
  async #renew(isFirst = false): Promise<void> {
    const { schema, config, context } = this.#connection;
    const { claimIdleMs } = config;
    const abandoned = [...config.abandoned];
    let askedAt = 0;
    await this.inTurn(async (query) => {
      askedAt = performance.now();
      const expiry = "clock_timestamp() + $3 * interval '1 ms'";
      const renewed = await query(
        isFirst
          ? `INSERT INTO ${schema}.outbox_relays (id, pid, expires_at) VALUES ($1, $2, ${expiry}) RETURNING id`
          : `UPDATE ${schema}.outbox_relays SET pid = $2, expires_at = ${expiry} WHERE id = $1 RETURNING id`,
        [this.id, this.#pid, claimIdleMs],
      );
      if (renewed.length === 0) throw takenForDead();
      await query(`
        DELETE FROM ${schema}.outbox_relays
        WHERE ${IS_DEAD} OR id = ANY ('{${abandoned.join()}}');
        UPDATE ${schema}.outbox SET state = 'ready', relay = NULL
        WHERE state = 'claimed' AND relay NOT IN (SELECT id FROM ${schema}.outbox_relays)`);
    }, WITHOUT_WAITING_FOR_DISK);
    for (const id of abandoned) config.abandoned.delete(id);
    if (context.signal.aborted) return;

    clearTimeout(this.#deadline);
    const lapse = (): void => context.lost(new Error(`its claims could not be renewed in ${claimIdleMs} ms`));
    this.#deadline = setTimeout(lapse, Math.max(0, askedAt + claimIdleMs - performance.now()));
    const pauseMs = Math.min(config.pollMs ?? POLL_MS.direct, claimIdleMs / 3);
    this.#renewal = setTimeout(() => void this.#renew().catch(context.lost), pauseMs);
    this.#poll();
  }

  /** It follows each renewal. The quick polls behind a pooler come between those, since a renewal is a write. */
  #poll(): void {
    clearTimeout(this.#nextPoll);
    if (this.#connection.config.pollMs === undefined && this.#pid === null)
      this.#nextPoll = setTimeout(() => this.#poll(), this.pollMs);
    this.#watcher.queue();
    this.#watcher.group();
  }
}
