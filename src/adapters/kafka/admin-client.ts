import type { ConnectionContext } from '../../broker/adapter.js';
import { construct, consumerProperties, openClient, type Config } from './client.js';
import { promised, type Admin, type Callback, type KafkaConsumer } from './driver.js';

const POLL_MS = 1000;

export type Request<Reply> = (admin: Admin, done: Callback<Reply>) => void;

/**
 * The client for admin requests. It is a consumer that has a group and never joins it, because librdkafka
 * crashes the process if any other client asks for a group's commits while its coordinator moves.
 */
export class AdminClient {
  close!: () => Promise<void>;
  readonly #client: KafkaConsumer;
  readonly #requests = new Set<Promise<unknown>>();
  #admin!: Admin;
  #polling: NodeJS.Timeout | undefined;
  #isClosed = false;

  private constructor(config: Config, group: string) {
    this.#client = construct(() => new config.kafka.KafkaConsumer(consumerProperties(config, group)));
  }

  static async open(config: Config, context: ConnectionContext, group: string): Promise<AdminClient> {
    const opened = new AdminClient(config, group);
    const client = opened.#client;
    opened.close = await openClient(client, config, context, () => opened.#disconnect());
    opened.#admin = config.kafka.AdminClient.createFrom(client);
    client.setDefaultConsumeTimeout(0);
    // The driver keeps a client's errors and statistics until it is polled.
    const poll = (): void => void opened.request((_, done) => client.consume(1, done)).catch(() => {});
    if (!opened.#isClosed) opened.#polling = setInterval(poll, POLL_MS);
    return opened;
  }

  /** Keeps the client connected until the reply has come. The driver would free it under the request. */
  async request<Reply>(send: Request<Reply>): Promise<Reply> {
    if (this.#isClosed) throw new Error('the connection is closed');
    const reply = promised<Reply>((done) => send(this.#admin, done));
    this.#requests.add(reply);
    return reply.finally(() => this.#requests.delete(reply));
  }

  async #disconnect(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#polling);
    await Promise.allSettled(this.#requests);
    await promised((done) => this.#client.disconnect(done));
  }
}
