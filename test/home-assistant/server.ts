import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { WebSocketServer, type WebSocket } from 'ws';

export const TOKEN = 'a-long-lived-secret';

const context = { id: '1', parent_id: null, user_id: 'token' };

let writes = 0;

const wireState = (entity_id: string, state: string, attributes = {}, lastChanged?: string) => {
  const now = new Date(Date.UTC(2025, 0, 1) + writes++).toISOString();
  return { entity_id, state, attributes, last_changed: lastChanged ?? now, last_updated: now };
};

interface Client {
  socket: WebSocket;
  coalesces: boolean;
  subscriptions: Map<number, string | undefined>;
  outbox: object[];
}

/** A loopback server that follows Home Assistant's documented websocket protocol. */
export class FakeServer extends EventEmitter {
  token = TOKEN;
  phase = 'RUNNING';
  admin = true;
  timeZone = 'Asia/Tokyo';
  /** Requests that Home Assistant would count as failed logins. */
  failedLogins = 0;
  /** While it is down, a connection is cut at once. */
  up = true;
  /** Commands of these types get no answer. */
  readonly ignored = new Set<string>();
  readonly states = new Map<string, ReturnType<typeof wireState>>();
  readonly received: any[] = [];
  readonly violations: string[] = [];
  largestFrame = 0;
  url = '';
  readonly #clients = new Set<Client>();

  static async start(states: Record<string, string> = {}) {
    const server = new FakeServer();
    for (const [id, state] of Object.entries(states)) server.states.set(id, wireState(id, state));
    const http = createServer((request, response) => {
      void server.#post(request).then((status) => response.writeHead(status).end('{}'));
    }).listen(0, '127.0.0.1');
    const sockets = new WebSocketServer({ server: http, path: '/api/websocket' });
    sockets.on('connection', (socket) => server.#accept(socket));
    await once(sockets, 'listening');
    server.url = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
    onTestFinished(() => {
      for (const socket of sockets.clients) socket.terminate();
      sockets.close();
      http.close().closeAllConnections();
    });
    return server;
  }

  get calls() {
    return this.received.filter(({ type }) => type === 'call_service');
  }

  /** null removes the entity. */
  set(entity_id: string, state: string | null, attributes = {}) {
    const old_state = this.states.get(entity_id) ?? null;
    const lastChanged = old_state?.state === state ? old_state.last_changed : undefined;
    const new_state = state === null ? null : wireState(entity_id, state, attributes, lastChanged);
    if (new_state) this.states.set(entity_id, new_state);
    else this.states.delete(entity_id);
    this.fire('state_changed', { entity_id, old_state, new_state });
  }

  fire(event_type: string, data: object = {}, cause?: object) {
    const event = { event_type, data, context: cause, origin: 'LOCAL', time_fired: new Date().toISOString() };
    for (const client of this.#clients) {
      for (const [id, wanted = event_type] of client.subscriptions) {
        if (wanted === event_type) this.#send(client, { id, type: 'event', event });
      }
    }
  }

  sendRaw(frame: string) {
    for (const { socket } of this.#clients) socket.send(frame);
  }

  goDown() {
    this.up = false;
    for (const { socket } of this.#clients) socket.terminate();
    this.#clients.clear();
  }

  /** `POST /api/states/ID` of the REST API. */
  async #post(request: IncomingMessage) {
    const entityId = /^\/api\/states\/(.+)/.exec(request.url!)?.[1];
    if (request.method !== 'POST' || !entityId) return 404;
    if (!this.admin || request.headers.authorization !== `Bearer ${this.token}`) {
      this.failedLogins++;
      return 401;
    }
    const { state, attributes } = (await json(request)) as any;
    this.set(entityId, state, attributes);
    return 200;
  }

  #accept(socket: WebSocket) {
    if (!this.up) return socket.terminate();
    const client: Client = { socket, coalesces: false, subscriptions: new Map(), outbox: [] };
    let lastId = 0;
    socket.on('error', () => {}).on('close', () => this.#clients.delete(client));
    socket.send(JSON.stringify({ type: 'auth_required', ha_version: '2025.11.0' }));
    socket.once('message', (first: Buffer) => {
      const { type, access_token } = JSON.parse(first.toString());
      if (type !== 'auth' || access_token !== this.token) {
        socket.send(JSON.stringify({ type: 'auth_invalid', message: 'Invalid access token or password' }));
        return socket.close();
      }
      socket.send(JSON.stringify({ type: 'auth_ok', ha_version: '2025.11.0' }));
      this.#clients.add(client);
      socket.on('message', (frame: Buffer) => {
        const message = JSON.parse(frame.toString());
        if (!(message.id > lastId)) this.violations.push(`id ${message.id} after ${lastId}`);
        lastId = message.id;
        this.received.push(message);
        this.emit(`before ${message.type}`, message);
        if (!this.ignored.has(message.type))
          this.#send(client, { id: lastId, ...this.#answer(client, message) });
        this.emit(message.type, message);
      });
    });
  }

  #answer(client: Client, message: any) {
    const ok = (result: unknown = null) => ({ type: 'result', success: true, result });
    const fail = (code: string, text: string) => ({
      type: 'result',
      success: false,
      error: { code, message: text },
    });
    switch (message.type) {
      case 'supported_features':
        client.coalesces = message.features.coalesce_messages === 1;
        return ok();
      case 'subscribe_events':
        if (!this.admin && !['state_changed', 'core_config_updated'].includes(message.event_type))
          return fail('unauthorized', 'Unauthorized');
        client.subscriptions.set(message.id, message.event_type);
        return ok();
      case 'render_template':
        if (!message.template) return fail('invalid_format', 'required key not provided');
        client.subscriptions.set(message.id, 'rendered');
        return ok();
      case 'unsubscribe_events':
        client.subscriptions.delete(message.subscription);
        return ok();
      case 'get_config':
        return ok({
          state: this.phase,
          time_zone: this.timeZone,
          latitude: 35.68,
          longitude: 139.69,
          elevation: 40,
        });
      case 'get_states':
        return ok([...this.states.values()]);
      case 'fire_event':
        this.fire(message.event_type, message.event_data, context);
        return ok({ context });
      case 'ping':
        return { type: 'pong' };
      case 'call_service':
        if (message.domain === 'missing') return fail('not_found', 'Service missing.x not found.');
        return ok({ context, response: message.return_response ? { answer: 42 } : null });
      default:
        return fail('unknown_command', 'Unknown command.');
    }
  }

  /** What is sent within one turn goes as one frame, if the client asked for that. */
  #send(client: Client, message: object) {
    if (client.outbox.push(message) > 1) return;
    queueMicrotask(() => {
      const messages = client.outbox.splice(0);
      const frames = client.coalesces && messages.length > 1 ? [messages] : messages;
      if (frames[0] === messages) this.largestFrame = Math.max(this.largestFrame, messages.length);
      for (const frame of frames) client.socket.send(JSON.stringify(frame));
    });
  }
}
