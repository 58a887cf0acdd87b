import {
  catchError,
  defer,
  EMPTY,
  filter,
  firstValueFrom,
  mergeMap,
  noop,
  Observable,
  of,
  switchMap,
  take,
  throwError,
  timeout,
  type SchedulerLike,
} from 'rxjs';
import {
  callOutcome,
  checkCommand,
  checkEvent,
  checkServiceCall,
  checkState,
  type Command,
  type Home,
  type HomeFeatures,
} from '../../apps/home/home.js';
import { messageOf } from '../../support/message-of.js';
import { HomeAssistantError } from './errors.js';
import type { Link } from './link.js';
import { restUrl, type Settings } from './options.js';
import { isUsable, type Session } from './session.js';
import { parseContext } from './wire.js';

type Requests = Pick<Home, 'callService'> &
  Pick<HomeFeatures, 'fireEvent' | 'send' | 'subscribe' | 'whenSynced'> & {
    setState: (...update: Parameters<HomeFeatures['setState']>) => Promise<void>;
  };

type Answer = { context?: unknown; response?: unknown } | null;

/** All that is asked of the server on an app's behalf. */
export function createRequests(link: Link, settings: Settings, scheduler: SchedulerLike): Requests {
  /** The attributes that were last set for each entity. A server that restarts forgets them. */
  const attributesSet = new Map<string, Record<string, unknown> | undefined>();

  /** A request waits for a connection, and is sent at most once: only its caller knows if a repeat is safe. */
  async function request<Result>(
    what: string,
    send: (session: Session) => Promise<Result>,
    timeoutMs = settings.callTimeoutMs,
  ): Promise<Result> {
    let sent = false;
    const tooSlow = (): Error =>
      new HomeAssistantError(
        'timeout',
        sent
          ? `Home Assistant did not answer in ${timeoutMs} ms. It may still carry the call out`
          : `There was no connection to Home Assistant for ${timeoutMs} ms, so it was not sent`,
      );
    const answer = link.ready$.pipe(
      filter(isUsable),
      take(1),
      mergeMap((session) => {
        sent = true;
        return send(session);
      }),
      timeout({ first: timeoutMs, scheduler, with: () => throwError(tooSlow) }),
    );
    try {
      return await firstValueFrom(answer);
    } catch (error) {
      if (!(error instanceof HomeAssistantError)) throw error;
      throw new HomeAssistantError(error.code, `${what} failed: ${error.message}`);
    }
  }

  /** A copy is sent, since the library writes the id into it. */
  const command = (what: string, message: Command, timeoutMs?: number): Promise<Answer> =>
    request(what, (session) => session.send<Answer>({ ...message, id: undefined }), timeoutMs);

  return {
    async callService(domain, service, data, options = {}) {
      checkServiceCall(domain, service, data, options);
      const { target, returnResponse, timeoutMs } = options;
      const message = { domain, service, service_data: data, target, return_response: returnResponse };
      const answer = await command(`${domain}.${service}`, { type: 'call_service', ...message }, timeoutMs);
      return callOutcome(options, { context: parseContext(answer?.context)!, response: answer?.response });
    },

    async fireEvent(type, data) {
      checkEvent(type, data);
      const answer = await command(`Firing ${type}`, {
        type: 'fire_event',
        event_type: type,
        event_data: data,
      });
      return { context: parseContext(answer?.context)! };
    },

    async send(message) {
      checkCommand('send', message);
      return command(message.type, message);
    },

    subscribe(message) {
      checkCommand('subscribe', message);
      return link.ready$.pipe(
        catchError((error: HomeAssistantError) =>
          error.code === 'closed' ? of(undefined) : throwError(() => error),
        ),
        switchMap((session) => (isUsable(session) ? eventsOf(session, message) : EMPTY)),
      );
    },

    async setState(entityId, state, given) {
      checkState(entityId, state, given);
      const abandoned = new AbortController();
      await request(`Setting ${entityId}`, async (session) => {
        // The server would count its refusal as a failed login, and may ban this address for a few of those.
        if (!session.isAdmin) throw notAdmin();
        const attributes =
          given ?? link.mirror.cache.lastKnown(entityId)?.attributes ?? attributesSet.get(entityId);
        attributesSet.set(entityId, attributes);
        const body = JSON.stringify({ state: String(state), attributes });
        const init = { body, signal: abandoned.signal };
        if (!(await session.unlessEnded(post(settings, `states/${entityId}`, init)))) {
          session.isAdmin = false;
          throw notAdmin();
        }
        // The change comes over the socket. After a pong it is in the cache, where the next call will look.
        await session.send({ type: 'ping' }).catch(noop);
      }).finally(() => abandoned.abort());
    },

    // A socket can be dead for a minute before that shows. It keeps its order, so a pong proves that all
    // earlier events have come.
    async whenSynced() {
      const ping = (session: Session | undefined): Observable<unknown> =>
        isUsable(session) ? defer(() => session.send({ type: 'ping' })).pipe(catchError(() => EMPTY)) : EMPTY;
      await firstValueFrom(link.ready$.pipe(switchMap(ping)));
    },
  };
}

/** A subscription within one session. It ends quietly with the session, so that the next can go on. */
function eventsOf(session: Session, message: Command): Observable<unknown> {
  return new Observable((subscriber) => {
    session
      .subscribe({ ...message, id: undefined }, (event) => subscriber.next(event))
      .then(
        (unsubscribe) => subscriber.add(unsubscribe),
        (error: HomeAssistantError) => {
          if (!session.isOpen || error.code === 'connection_lost') return subscriber.complete();
          subscriber.error(new HomeAssistantError(error.code, `${message.type} failed: ${error.message}`));
        },
      );
  });
}

const notAdmin = (): Error => new HomeAssistantError('unauthorized', "It needs an administrator's token");

/** The websocket API has no command that sets a state. Says whether the token was allowed to. */
async function post({ url, token }: Settings, path: string, init: RequestInit): Promise<boolean> {
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
  const { ok, status, text } = await fetch(`${restUrl(url)}/${path}`, {
    ...init,
    method: 'POST',
    headers,
    redirect: 'manual',
  })
    .then(async (response) => ({ ok: response.ok, status: response.status, text: await response.text() }))
    .catch((error: Error) => {
      // Without a cause it is the request that was refused, in words that may quote the token.
      const cause = error.cause ? messageOf(error.cause) : error.name;
      throw new HomeAssistantError('connection_lost', `The request to Home Assistant failed: ${cause}`);
    });
  if (ok || status === 401) return ok;
  throw new HomeAssistantError('refused', `Home Assistant answered ${status}: ${text.slice(0, 200)}`);
}
