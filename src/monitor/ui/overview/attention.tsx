/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { keyOf } from '../../listener-key.js';
import { count, plural } from '../parts/format.js';
import type { Snapshot } from '../frame/live.js';
import { Card, Drops, Empty, Flag, Name, Topic, Wait } from '../parts/parts.js';
import { isHeldUp, lostOf, waitOf } from '../parts/verdicts.js';

const SHOWN_OF_EACH = 5;

/** The two costs of saturation, side by side: listeners that lose events, and listeners that get them late. */
export function Attention({ snapshot }: { snapshot: Snapshot }): VNode {
  const all = [...snapshot.listeners.values()];
  const dropping = all.filter((listener) => lostOf(listener) > 0).sort((a, b) => lostOf(b) - lostOf(a));
  const lostByRemoved = dropping.reduce((rest, listener) => rest - lostOf(listener), lostOf(snapshot.bus));
  const late = all.filter(isHeldUp).sort((a, b) => waitOf(b) - waitOf(a));
  const shown = [...new Set([...dropping.slice(0, SHOWN_OF_EACH), ...late.slice(0, SHOWN_OF_EACH)])];
  const hidden = new Set([...dropping, ...late]).size - shown.length;

  return (
    <Card
      title="Dropping or late"
      note={shown.length > 0 && `${count(dropping.length)} dropping, ${count(late.length)} late`}
    >
      {shown.length === 0 ? (
        <Empty title={all.length === 0 ? 'No listeners yet' : 'Nobody'}>
          {all.length > 0 &&
            'None of the present listeners has lost an event for want of room, or waits a second or more.'}
        </Empty>
      ) : (
        <ul class="rows">
          {shown.map((listener) => (
            <li key={keyOf(listener)}>
              <div>
                <Name listener={listener} />
                <Topic text={listener.pattern} />
              </div>
              <div class="flags">
                <Drops listener={listener} />
                {listener.queue_dropped_count > 0 && (
                  <Flag tone="bad">
                    {count(listener.queue_dropped_count)} <small>overflowed</small>
                  </Flag>
                )}
                {isHeldUp(listener) && <Wait listener={listener} />}
              </div>
            </li>
          ))}
        </ul>
      )}
      {hidden > 0 && (
        <p class="more">
          <a href="#/handlers">And {plural(hidden, 'more listener')}</a>
        </p>
      )}
      {lostByRemoved > 0 && (
        <p class="more">{count(lostByRemoved)} lost by listeners that were since removed or reloaded.</p>
      )}
    </Card>
  );
}
