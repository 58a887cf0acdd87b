import { Connection, type HaWebSocket, type MessageBase } from 'home-assistant-js-websocket';
import { interval, noop, Subscription, type SchedulerLike } from 'rxjs';
import { WebSocket } from 'ws';
import { messageOf } from '../../support/message-of.js';
import { isObject } from '../../support/check.js';
import { HomeAssistantError } from './errors.js';
import type { Settings } from './options.js';

const HANDSHAKE_MS = 10_000;

/** The library listens through this. What it throws on a frame that is not JSON must not end the process. */
function guarded(socket: WebSocket, onError: (error: unknown) => void): HaWebSocket {
  const listen = socket.addEventListener.bind(socket) as (type: string, on: (event: unknown) => void) => void;
  const addEventListener: typeof listen = (type, listener) =>
    listen(type, (event) => {
      try {
        listener(event);
      } catch (error) {
        onError(error);
      }
    });
  return Object.assign(socket, { addEventListener }) as unknown as HaWebSocket;
}

/**
 * One socket, from its handshake to its end. The library's own socket needs a global `WebSocket`, and its
 * own reconnection can be neither stopped nor told of a cause, so it is given only the commands.
 */
export class Session {
  /** Resolves once the server has accepted the token. */
  readonly opened: Promise<void>;
  /** Resolves with the reason. */
  readonly ended: Promise<HomeAssistantError>;
  /** Until the server has refused something that only an administrator may do. */
  isAdmin = true;
  readonly #life = new Subscription();
  readonly #socket: WebSocket;
  readonly #settings: Settings;
  readonly #scheduler: SchedulerLike;
  #connection: Connection | undefined;
  #reason: HomeAssistantError | undefined;

  constructor(settings: Settings, scheduler: SchedulerLike) {
    this.#settings = settings;
    this.#scheduler = scheduler;
    this.#socket = new WebSocket(settings.url)
      .on('error', (error: NodeJS.ErrnoException) =>
        this.end(error.message || (error.code ?? 'socket error')),
      )
      .on('close', () => this.end('the server closed the socket'));
    this.ended = new Promise((resolve) => this.#life.add(() => resolve(this.#reason!)));
    this.opened = this.unlessEnded(this.#authenticate());
  }

  get isOpen(): boolean {
    return !this.#life.closed;
  }

  end(cause: string | HomeAssistantError): void {
    if (!this.isOpen) return;
    const { url } = this.#settings;
    const hint =
      new URL(url).pathname === '/api/websocket' ? '' : '. If url is that of a page, leave its path out';
    this.#reason =
      typeof cause !== 'string'
        ? cause
        : this.#connection
          ? new HomeAssistantError('connection_lost', `Lost the connection to Home Assistant: ${cause}`)
          : new HomeAssistantError(
              'cannot_connect',
              `Cannot connect to Home Assistant at ${url}: ${cause}${hint}`,
            );
    this.#life.unsubscribe();
    this.#connection?.close();
    this.#socket.terminate();
  }

  send<Result>(message: MessageBase): Promise<Result> {
    return this.#answer(this.#connection!.sendMessagePromise<Result>(message));
  }

  /** Resolves, once the server has accepted the subscription, with the function that ends it. */
  async subscribe(message: MessageBase, onEvent: (event: unknown) => void): Promise<() => void> {
    const receive = (event: unknown): void => (this.isOpen ? onEvent(event) : undefined);
    const accepted = this.#connection!.subscribeMessage(receive, message, { resubscribe: false });
    const unsubscribe = await this.#answer(accepted);
    return () => void (this.isOpen && unsubscribe().catch(noop));
  }

  /** Settles as `work` does, or rejects when the session ends. */
  unlessEnded<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const watch = new Subscription(() => reject(this.#reason));
      this.#life.add(watch);
      void work.then(resolve, reject).finally(() => watch.unsubscribe());
    });
  }

  /** The library rejects with plain objects. */
  #answer<Result>(reply: Promise<Result>): Promise<Result> {
    const named = reply.catch((error: unknown) => {
      if (error instanceof Error) throw error;
      if (isObject(error) && typeof error.code === 'string') {
        throw new HomeAssistantError(error.code, `Home Assistant answered: ${String(error.message)}`);
      }
      throw new HomeAssistantError('connection_lost', 'Lost the connection to Home Assistant');
    });
    return this.unlessEnded(named);
  }

  #authenticate(): Promise<void> {
    const socket = this.#socket;
    const { url, token } = this.#settings;
    const deadline = this.#scheduler.schedule(
      () => this.end(`no answer in ${HANDSHAKE_MS} ms`),
      HANDSHAKE_MS,
    );
    this.#life.add(deadline);

    return new Promise((resolve) => {
      const onMessage = (frame: Buffer): void => {
        const type = typeOf(frame);
        if (type === 'auth_required')
          return socket.send(JSON.stringify({ type: 'auth', access_token: token }));
        if (type === 'auth_invalid') {
          const advice = 'Create a long-lived access token on the Security tab of your profile';
          return this.end(
            new HomeAssistantError('invalid_auth', `Home Assistant at ${url} refused the token. ${advice}`),
          );
        }
        if (type !== 'auth_ok') return this.end('what answers there does not speak its protocol');
        socket.off('message', onMessage);
        deadline.unsubscribe();
        this.#beginCommands();
        resolve();
      };
      socket.on('message', onMessage);
    });
  }

  #beginCommands(): void {
    // The library keeps id 1 free for this.
    this.#socket.send(
      JSON.stringify({ id: 1, type: 'supported_features', features: { coalesce_messages: 1 } }),
    );
    // Events may have been in that frame, so a fresh session has to compare states.
    const socket = guarded(this.#socket, (error) => this.end(`unreadable frame: ${messageOf(error)}`));
    this.#connection = new Connection(socket, { setupRetry: 0, createSocket: () => Promise.resolve(socket) });

    let heard = true;
    this.#socket.on('message', () => (heard = true));
    const beat = (): void => {
      if (!heard) return this.end('no answer to a ping');
      heard = false;
      this.send({ type: 'ping' }).catch(noop);
    };
    this.#life.add(interval(this.#settings.heartbeatMs, this.#scheduler).subscribe(beat));
  }
}

export const isUsable = (session: Session | undefined): session is Session => !!session?.isOpen;

function typeOf(frame: Buffer): unknown {
  try {
    return (JSON.parse(frame.toString()) as { type?: unknown }).type;
  } catch {
    return undefined;
  }
}
