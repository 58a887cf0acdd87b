import type { BusEvent } from 'headgate';
import { createTransport, type TransportOptions } from 'headgate/transport';

export type Sent = Omit<BusEvent<any>, 'time'> & { type: string; time: string; partitionkey?: string };

/** A broker that keeps what it confirms. `beforeSend` can delay or fail a send. */
export function fakeBroker(beforeSend: (event: Sent) => unknown = () => {}) {
  const sent: Sent[] = [];
  const broker = {
    sent,
    data: () => sent.map(({ data }) => data),
    beforeConnect: () => {},
    transport: (options?: TransportOptions) =>
      createTransport(
        {
          name: 'The broker',
          async connect() {
            broker.beforeConnect();
            return {
              async send({ body }) {
                const event = JSON.parse(body);
                await beforeSend(event);
                sent.push(event);
              },
              consume: () => Promise.reject(new Error('unused')),
              deadLetters: () => null!,
              close: async () => {},
            };
          },
        },
        options,
      ),
  };
  return broker;
}
