/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { apiUrl, request, UNREACHABLE } from './api.js';
import { Banners } from './banners.js';
import { Broker } from '../broker/broker.js';
import { Detail } from '../handlers/detail.js';
import { Failures } from '../failures/failures.js';
import { Handlers } from '../handlers/handlers.js';
import { Header } from './header.js';
import { useLive } from './live.js';
import { Overview } from '../overview/overview.js';
import { Empty } from '../parts/parts.js';
import { keepPlaces } from './places.js';
import { tabs, useRoute } from './route.js';
import { SignIn } from './sign-in.js';
import { useTheme } from './theme.js';

/** Tells this browser's other windows of a sign-out. One that is paused has no feed by which to hear of it. */
const signOuts = new BroadcastChannel(apiUrl('session'));

export function App(): VNode {
  const [route, setQuery] = useRoute();
  const [theme, toggleTheme] = useTheme();
  const [paused, setPaused] = useState(false);
  const [session, setSession] = useState(0);
  const live = useLive(paused, session);
  const { link, snapshot } = live;
  const main = useRef<HTMLElement>(null);

  useLayoutEffect(() => keepPlaces(main.current!), []);
  useEffect(() => void (document.title = `${tabs[route.tab]} · Headgate`), [route.tab]);

  function reconnect(): void {
    setPaused(false);
    setSession((before) => before + 1);
  }
  useEffect(() => signOuts.addEventListener('message', reconnect), []);

  function signOut(): void {
    const failed = (): void => alert(`You are still signed in. ${UNREACHABLE}`);
    const done = (): void => {
      signOuts.postMessage(null);
      reconnect();
    };
    request('session', { method: 'DELETE' }).then(
      ({ ok, status }) => (ok || status === 401 ? done() : failed()),
      failed,
    );
  }

  function view(): VNode {
    if (link === 'locked') return <SignIn onDone={reconnect} />;
    if (!snapshot) {
      if (link === 'connecting') return <Empty title="Connecting…" />;
      if (link === 'full')
        return (
          <Empty title="Too many pages are open">{live.reason} This page will join when one closes.</Empty>
        );
      return <Empty title="The monitor cannot be reached">{live.reason} Trying again…</Empty>;
    }
    const props = { snapshot, query: route.query, setQuery };
    if (route.tab === 'overview') return <Overview snapshot={snapshot} theme={theme} />;
    if (route.tab === 'failures') return <Failures {...props} />;
    if (route.tab === 'broker') return <Broker {...props} theme={theme} />;
    if (route.listener === undefined) return <Handlers {...props} />;
    return <Detail key={JSON.stringify(route.listener)} subject={route.listener} {...props} />;
  }

  return (
    <>
      <Header
        tab={route.tab}
        hasBroker={Boolean(snapshot?.broker ?? snapshot?.outbox)}
        state={paused ? 'paused' : link}
        theme={theme}
        onPause={() => setPaused(!paused)}
        onTheme={toggleTheme}
        onSignOut={snapshot?.signed_in ? signOut : undefined}
      />
      <Banners live={live} />
      <main ref={main} tabIndex={-1} class={snapshot?.stale ? 'stale' : undefined}>
        {view()}
      </main>
    </>
  );
}
