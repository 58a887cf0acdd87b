import type { Context } from 'hono';
import { HTTPException } from 'hono/http-exception';

/** A parameter of the query, if it is there. A wrong one ends the request with status 400. */
export function wholeNumberIn(c: Context, name: string, min: number, max = 1_000_000): number | undefined {
  const text = c.req.query(name);
  if (text === undefined) return undefined;
  const value = Number(text);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const error = `${name} must be a whole number from ${min} to ${max}`;
  throw new HTTPException(400, { res: Response.json({ error }) });
}
