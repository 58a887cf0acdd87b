// The statement by which a relay claims rows of the queue, or of one lane.
//
// Its parameters are: 1 the relay, 2 the lane, 3 the most rows, 4 the most bytes, 5 positions to pass over,
// and 6 keys to pass over.
//
// `x BETWEEN a AND a` stands for `x = a`. It makes the planner keep x in the sort order, which only the
// intended index has, whatever the statistics say.

/** How many rows of closed lines a claim looks through, before it goes by lines instead. */
const LOOK_AHEAD = 1000;

const READY = "state = 'ready' AND lane BETWEEN $2 AND $2";
const COLUMNS = 'position, line, key, octet_length(body) AS bytes';

/** Picks the oldest rows of the open lines, if they are near the front. */
export const oldestFirst = (table: string): string => `
  SELECT * FROM (SELECT ${COLUMNS} FROM ${table} WHERE ${READY} ORDER BY lane, position LIMIT $3::integer + ${LOOK_AHEAD}) front
  WHERE position <> ALL ($5) AND line NOT IN (SELECT line FROM closed) LIMIT $3`;

/** Picks the oldest rows of each open line after `after`, in turn. A closed line costs one step, however long. */
export const lineByLine = (table: string, after: string | undefined): string => {
  const next = (condition: string): string =>
    `(SELECT line FROM ${table} WHERE state = 'ready' AND lane = $2 AND ${condition} ORDER BY line LIMIT 1)`;
  return `
    WITH RECURSIVE lines (id) AS (
      SELECT ${next(after ? `line > '${after}'` : 'true')}
      UNION ALL SELECT ${next('line > lines.id')} FROM lines WHERE id IS NOT NULL)
    SELECT head.* FROM lines, LATERAL (
      SELECT ${COLUMNS} FROM ${table}
      WHERE state = 'ready' AND lane = $2 AND line BETWEEN lines.id AND lines.id AND position <> ALL ($5)
      ORDER BY line, position LIMIT $3) head
    WHERE id NOT IN (SELECT line FROM closed) LIMIT $3`;
};

/** An expression: true if the lane has a ready row, and else null. */
export const hasReady = (table: string, lane: string): string =>
  `(SELECT true FROM ${table} WHERE state = 'ready' AND lane BETWEEN ${lane} AND ${lane} ORDER BY lane, position LIMIT 1)`;

/**
 * Claims the picked rows, as far as the bytes allow. A line is closed if another relay has a row of it.
 *
 * A row is locked while a transaction cancels or replaces it. That may roll back, so its line waits too.
 * Such a row is returned as it is, with no claims.
 */
export const claimQuery = (schema: string, pick: string): string => `
  WITH closed AS MATERIALIZED (
    SELECT line FROM ${schema}.outbox WHERE state = 'claimed' AND relay <> $1 AND lane || '' = $2 AND line <> 0
    UNION ALL SELECT hashtextextended(unnest($6::text[]), 0)
  ), wanted AS (
    SELECT position, line, key FROM (
      SELECT *, sum(bytes) OVER (ORDER BY position) - bytes AS before FROM (${pick}) picked) counted
    WHERE before < $4
  ), locked AS (
    SELECT position FROM ${schema}.outbox WHERE position = ANY (ARRAY(SELECT position FROM wanted))
    FOR UPDATE SKIP LOCKED
  ), busy AS (
    SELECT * FROM wanted WHERE position NOT IN (SELECT position FROM locked)
  ), claimed AS (
    UPDATE ${schema}.outbox SET state = 'claimed', relay = $1, claims = claims + 1, identity = NULL
    WHERE position = ANY (ARRAY(SELECT position FROM locked)) AND line NOT IN (SELECT line FROM busy WHERE line <> 0)
    RETURNING *)
  SELECT position::text, line::text, key, body, note, claims, failed_sends AS "failedSends",
    (SELECT revision FROM ${schema}.outbox_group),
    CASE WHEN line <> 0 AND $2 = '' THEN (
      SELECT string_agg(name, ' ') FROM unnest((SELECT ordered FROM ${schema}.outbox_group)) name
      WHERE (SELECT true FROM ${schema}.outbox WHERE lane <> '' AND lane = name AND line = found.line LIMIT 1))
    END AS behind
  FROM (
    SELECT position, line, key, body, note, claims, failed_sends FROM claimed
    UNION ALL SELECT position, line, key, NULL, NULL, 0, 0 FROM busy) found
  ORDER BY found.position`;
