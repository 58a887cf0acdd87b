import { useLayoutEffect, useState } from 'preact/hooks';
import type { FeedFrame, ListenerSummary } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import { apiUrl, refusalOf, request } from './api.js';

/** The bus as of the latest frame. */
export interface Snapshot extends Omit<FeedFrame, 'listeners' | 'removed'> {
  /** By `keyOf`, which a reload does not change. */
  listeners: ReadonlyMap<string, ListenerSummary>;
  /** On the browser's clock. */
  receivedAt: number;
  /** A frame is overdue, or the feed is lost. */
  stale?: boolean;
}

/** `silent`: a frame is overdue, on a feed that is still open. `full`: the monitor has no room for this page. */
export type Link = 'connecting' | 'live' | 'silent' | 'disconnected' | 'full' | 'locked';

export interface Live {
  link: Link;
  snapshot?: Snapshot;
  /** What the server said, if it refused the feed. */
  reason?: string;
}

const RETRY_MS = 2000;
const OVERDUE_MS = 2000;
const GIVE_UP_MS = 8000;
const MAX_SAMPLES = 300;

function apply(before: Snapshot | undefined, frame: FeedFrame): Snapshot {
  const base = frame.first ? undefined : before;
  const removed = new Set(frame.removed);
  const listeners = new Map([...(base?.listeners ?? [])].filter(([, { id }]) => !removed.has(id)));
  for (const listener of frame.listeners) listeners.set(keyOf(listener), listener);
  const samples = [...(base?.samples ?? []), ...frame.samples].slice(-MAX_SAMPLES);
  return { ...frame, listeners, samples, receivedAt: Date.now() };
}

const staleCopy = (snapshot: Snapshot | undefined): Snapshot | undefined =>
  snapshot && !snapshot.stale ? { ...snapshot, stale: true } : snapshot;

/** An EventSource does not say why it failed. */
async function diagnose(): Promise<Omit<Live, 'snapshot'>> {
  const response = await request('feed').catch(() => undefined);
  if (response?.status === 401) return { link: 'locked' };
  if (!response || response.ok) {
    response?.body?.cancel().catch(() => {});
    return { link: 'disconnected' };
  }
  const { error, code } = await refusalOf(response);
  return { link: code === 'feed_full' ? 'full' : 'disconnected', reason: error };
}

/** Follows the feed, and reconnects for ever. Returns the function that stops it. */
function follow(update: (change: (live: Live) => Live) => void): () => void {
  let source: EventSource | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let stopped = false;

  function after(ms: number, action: () => void): void {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  /** A link that is known to be down stays as it was described, until a frame or a diagnosis comes. */
  function worsen(link: Link): void {
    update((live) =>
      ['live', 'connecting', 'silent'].includes(live.link) && live.snapshot
        ? { link, snapshot: staleCopy(live.snapshot) }
        : live,
    );
  }

  /** A cut cable, or a process that hangs, closes nothing. */
  function expectFrame(withinMs: number): void {
    after(withinMs + OVERDUE_MS, () => {
      worsen('silent');
      after(GIVE_UP_MS, lose);
    });
  }

  function lose(): void {
    source?.close();
    clearTimeout(timer);
    worsen('disconnected');
    void diagnose().then((state) => {
      if (stopped) return;
      update(({ snapshot }) =>
        state.link === 'locked' ? state : { ...state, snapshot: staleCopy(snapshot) },
      );
      // Also while signed out: the monitor may come back with no token.
      after(RETRY_MS, connect);
    });
  }

  function connect(): void {
    source = new EventSource(apiUrl('feed'));
    source.onerror = lose;
    source.onmessage = ({ data }: MessageEvent<string>): void => {
      const frame = JSON.parse(data) as FeedFrame;
      expectFrame(2 * frame.interval_ms);
      update(({ snapshot }) => ({ link: 'live', snapshot: apply(snapshot, frame) }));
    };
    expectFrame(0);
  }

  connect();
  return () => {
    stopped = true;
    source?.close();
    clearTimeout(timer);
    update((live) => (live.link === 'live' ? { ...live, link: 'connecting' } : live));
  };
}

/** A hidden tab lets go of the feed: a browser has only six connections for each server. */
export function useLive(paused: boolean, session: number): Live {
  const [live, setLive] = useState<Live>({ link: 'connecting' });
  const [hidden, setHidden] = useState(false);
  useLayoutEffect(() => document.addEventListener('visibilitychange', () => setHidden(document.hidden)), []);
  useLayoutEffect(() => (paused || hidden ? undefined : follow(setLive)), [paused, hidden, session]);
  return live;
}
