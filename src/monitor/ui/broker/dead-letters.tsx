/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { DeadLetterPage, DeadLetterSummary } from '../../broker-types.js';
import { usePolled } from '../frame/api.js';
import { duration, moment, plural } from '../parts/format.js';
import type { Snapshot } from '../frame/live.js';
import { pageIn, Pager } from '../parts/pager.js';
import { Card, Empty, Name, Unloaded } from '../parts/parts.js';
import type { Addressed } from '../frame/route.js';

const PAGE_SIZE = 20;
const TIMEOUT_MS = 60_000;
const RETRY_MS = 10_000;

const sources = {
  broker: { title: 'Dead letters', route: 'dead-letters', parameter: 'page' },
  outbox: { title: 'Outbox dead letters', route: 'outbox/dead-letters', parameter: 'outbox_page' },
};

const Command = ({ label, text }: { label: string; text: string }): VNode => (
  <div class="command">
    <span class="note">{label}</span>
    <pre>{text}</pre>
    {text.includes('HEADGATE_URL') && (
      <span class="note">
        First set <code>HEADGATE_URL</code> to this broker's URL. The page leaves that out, because it may
        hold a password.
      </span>
    )}
  </div>
);

function Letter({ letter, snapshot }: { letter: DeadLetterSummary; snapshot: Snapshot }): VNode {
  const { time } = snapshot.bus;
  return (
    <li>
      <details>
        <summary>
          <span class="error">
            <bdi>{letter.error}</bdi>
          </span>
          {letter.time > 0 && <span class="times">{duration(time - letter.time)} ago</span>}
        </summary>
        <div class="particulars">
          <p class="note">
            Given up {letter.time > 0 && `at ${moment(letter.time, time)}`} after{' '}
            {plural(letter.attempts, 'attempt')}
            {letter.event_id !== null && (
              <>
                , on event <bdi>{letter.event_id}</bdi>
              </>
            )}
          </p>
          <pre>{letter.error_stack ?? letter.error}</pre>
          {letter.payload !== undefined && <pre>Payload: {letter.payload}</pre>}
          {letter.replay_command !== null && (
            <Command label="To replay this one" text={letter.replay_command} />
          )}
        </div>
      </details>
      <p class="origin">
        {letter.listener && <Name listener={letter.listener} among={snapshot} />}
        <bdi class="note">{letter.topic ?? 'Not an event, so it cannot be replayed'}</bdi>
      </p>
    </li>
  );
}

/** Reading the letters can cost a broker much, so it happens only when the user opens, pages or asks, or after a fault. */
export function DeadLetters({
  source,
  snapshot,
  query,
  setQuery,
}: Addressed & { source: keyof typeof sources; snapshot: Snapshot }): VNode {
  const { title, route, parameter } = sources[source];
  const total = snapshot[source]?.depth?.dead_letters;
  const page = pageIn(query, parameter);
  const [asked, setAsked] = useState(0);
  const path = `${route}?offset=${page * PAGE_SIZE}&limit=${PAGE_SIZE}`;
  const { answer, problem } = usePolled<DeadLetterPage>(path, asked, TIMEOUT_MS);
  const isReachable = !snapshot.stale && Boolean(snapshot[source]?.depth);
  useEffect(() => {
    if (!problem || !isReachable) return undefined;
    const ask = (): void => setAsked((before) => before + 1);
    const timer = setInterval(ask, RETRY_MS);
    ask();
    return () => clearInterval(timer);
  }, [Boolean(problem), isReachable]);
  const read = useMemo(() => ({ time: snapshot.bus.time, total }), [answer]);
  read.total ??= total;
  const hasChanged = total !== undefined && total !== read.total;

  const note = (
    <>
      {answer && (
        <span>
          {hasChanged
            ? `There ${total === 1 ? 'is' : 'are'} now ${plural(total, 'letter')}`
            : `As of ${moment(read.time, snapshot.bus.time)}`}
        </span>
      )}
      <button onClick={() => setAsked(asked + 1)}>Read again</button>
    </>
  );
  return (
    <Card title={title} note={note}>
      {!answer || problem ? (
        <Unloaded problem={problem} snapshot={snapshot} />
      ) : (
        <div class="paged">
          <Pager
            page={page}
            size={PAGE_SIZE}
            total={total}
            more={answer.more}
            parameter={parameter}
            setQuery={setQuery}
          />
          {answer.letters.length === 0 ? (
            <Empty
              title={
                page > 0 ? 'There is nothing on this page' : hasChanged ? 'Read again to see them' : 'None'
              }
            />
          ) : (
            <>
              <Command label="To replay them all, once the cause is mended" text={answer.replay_command} />
              <ul class="failures">
                {answer.letters.map((letter, index) => (
                  <Letter key={`${index} ${letter.id}`} letter={letter} snapshot={snapshot} />
                ))}
              </ul>
            </>
          )}
        </div>
      )}
    </Card>
  );
}
