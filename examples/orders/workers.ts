import { backoff, type Bus } from 'headgate';
import type { Database, OrderEvents } from './database.js';

/** Its effect is in the database, so the inbox makes it happen once, together with the next event. */
export function addBilling(bus: Bus<OrderEvents>, { inbox, outbox }: Database): void {
  bus.on(
    'order.placed',
    inbox.once('billing', async ({ data: order }, _ctx, tx) => {
      await tx.query('INSERT INTO charges VALUES ($1, $2)', [order.id, order.cents]);
      await outbox.add(tx, 'order.charged', order, { key: order.customer });
    }),
    // The inbox uses up to eight of a pool's ten connections. More calls would only wait, each in a slot of the bus.
    {
      concurrency: 8,
      timeoutMs: 15_000,
      retry: { attempts: 3, delayMs: backoff({ minMs: 100, maxMs: 2000 }) },
    },
  );
}

export type SendMail = (mail: { idempotencyKey: string; to: string; text: string }) => Promise<unknown>;

/** No transaction can take a mail back, so the provider gets a key by which it knows a repeat. */
export function addMailer(bus: Bus<OrderEvents>, sendMail: SendMail): void {
  bus.on(
    'order.charged',
    ({ id, data: order }) =>
      sendMail({
        idempotencyKey: id,
        to: order.customer,
        text: `We charged ${order.cents} cents for ${order.id}`,
      }),
    { name: 'mailer', concurrency: 8, timeoutMs: 15_000 },
  );
}

/** A table stands in for the mail provider. */
export const mailProvider =
  ({ pool }: Database): SendMail =>
  ({ idempotencyKey, to, text }) =>
    pool.query('INSERT INTO mails VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [idempotencyKey, to, text]);
