/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { plural, timeOfDay } from '../parts/format.js';
import type { Link, Live } from './live.js';
import { Icon } from '../parts/parts.js';

const outages: Partial<Record<Link, string>> = {
  silent: 'The monitor is not answering.',
  disconnected: 'The connection is lost.',
  full: 'Too many pages are open.',
};

type Notice = [title: string, text: string];

function noticesOf({ link, snapshot, reason = '' }: Live): Notice[] {
  if (!snapshot) return [];
  const { health, receivedAt, failed_loads: loads } = snapshot;
  const outage = outages[link];
  if (outage) return [[outage, `These figures are from ${timeOfDay(receivedAt)}. ${reason} Trying again…`]];
  const notices: Notice[] = [];
  if (health.status === 'closed') notices.push(['The bus has shut down.', 'These counts are final.']);
  if (health.closing) notices.push(['The bus is shutting down.', 'It is finishing what it has accepted.']);
  if (health.broker_error) notices.push(['The broker is away.', health.broker_error]);
  if (health.outbox_error) notices.push(['The outbox cannot be read.', health.outbox_error]);
  if (health.store_error)
    notices.push(['Nothing is being saved.', `${health.store_error}. Delivery is not affected.`]);
  if (loads.length > 0) {
    const which = loads.length === 1 ? `“${loads[0]!.app}”` : plural(loads.length, 'app');
    notices.push([`The latest load of ${which} failed.`, 'Overview has the error.']);
  }
  return notices;
}

/** Says so whenever the figures are not what they seem. It stays in sight, and tells the styles its height. */
export function Banners({ live }: { live: Live }): VNode {
  const holder = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = holder.current!;
    const publish = (): void =>
      document.documentElement.style.setProperty('--banners', `${element.offsetHeight}px`);
    new ResizeObserver(publish).observe(element);
  }, []);
  return (
    <div class="banners" ref={holder}>
      {noticesOf(live).map(([title, text]) => (
        <p key={title} class="banner" role="alert">
          <Icon name="warning" />
          <span>
            <strong>{title}</strong> {text}
          </span>
        </p>
      ))}
    </div>
  );
}
