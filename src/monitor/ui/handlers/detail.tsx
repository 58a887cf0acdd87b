/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { ListenerKey } from '../../../adapters/sqlite/records.js';
import type { ListenerReport, ListenerSummary, Percentiles } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import { usePolled } from '../frame/api.js';
import { Causes } from './causes.js';
import { FailureGroups } from '../failures/failures.js';
import { count, duration, phrases, plural } from '../parts/format.js';
import { Funnel } from './funnel.js';
import { Jobs } from '../parts/jobs.js';
import { limitsOf, retryText } from '../parts/limits.js';
import type { Snapshot } from '../frame/live.js';
import { Card, Empty, Flag, Icon, labelOf, Tile, Unloaded } from '../parts/parts.js';
import { Remedies } from './remedies.js';
import { pipeBands, stepBands } from './stages.js';
import { listenerLink, tabLink, type Addressed } from '../frame/route.js';
import { dropText, isChronic, isLate, isWaiting } from '../parts/verdicts.js';

/** Percentiles know only of deliveries that have settled. */
function whyNoTimes({ waiting_for: { retry }, running_count: running }: ListenerReport): string {
  if (retry) return 'A run failed, and will be tried again';
  return running > 0 ? 'No run has ended yet' : 'No runs yet';
}

const spread = ({ p50, p99 }: Percentiles): string => phrases(`p50 ${duration(p50)}`, `p99 ${duration(p99)}`);

function Heading({ listener }: { listener: ListenerSummary }): VNode {
  const { priority, once, retry, detached } = listener.options;
  return (
    <div class="heading">
      <h1>
        <bdi>{labelOf(listener)}</bdi>
      </h1>
      <p>
        {listener.app !== null && <bdi class="tag">app {listener.app}</bdi>}
        <bdi class="tag">{listener.pattern}</bdi>
        <span class={`tag ${listener.backpressure}`}>{listener.backpressure}</span>
        <span class="tag">{listener.mode}</span>
        {limitsOf(listener).map((limit) => (
          <span key={limit} class="tag">
            {limit}
          </span>
        ))}
        {listener.paused && (
          <Flag tone="warn" icon="pause">
            Paused
          </Flag>
        )}
        {detached && <span class="tag">detached</span>}
        {priority !== 0 && <span class="tag">priority {priority}</span>}
        {once && <span class="tag">once</span>}
        {retry && <span class="tag">{retryText(retry)}</span>}
      </p>
    </div>
  );
}

function Report({ listener, snapshot }: { listener: ListenerSummary; snapshot: Snapshot }): VNode {
  const { answer: report, problem } = usePolled<ListenerReport>(`listeners/${listener.id}`, snapshot);
  // After a restart, and until the feed tells of it, the id may be another listener's.
  if (!report || keyOf(report) !== keyOf(listener)) return <Unloaded problem={problem} snapshot={snapshot} />;
  const { wait_ms: wait, run_ms: run } = report;
  const waits = [...pipeBands(report), ...stepBands(report)].filter(({ counts }) => counts.waiting > 0);
  const dropped = report.backpressure_dropped_count > 0;
  return (
    <>
      <dl class="tiles of-listener">
        <Tile label="Received" value={count(report.received)} note={`${count(report.pending)} pending`} />
        <Tile
          label="Waiting now"
          value={count(waits.reduce((sum, { counts }) => sum + counts.waiting, 0))}
          note={
            phrases(...waits.map(({ counts, place }) => `${count(counts.waiting)} at ${place}`)) ||
            'At any step'
          }
        />
        {dropped && (
          <Tile
            label="Backpressure Dropped"
            value={dropText(report)}
            flag={isChronic(report) && <Flag tone="bad">Chronic</Flag>}
            note={`against ${plural(report.run_count, 'run')}`}
          />
        )}
        {isWaiting(report) && (
          <Tile
            label="Waiting for"
            value={duration(report.waiting_for_ms)}
            flag={
              <Flag tone="warn" icon="clock">
                Now
              </Flag>
            }
            note="No delivery has started since"
          />
        )}
        <Tile
          label="Wait p95"
          value={wait ? duration(wait.p95) : '–'}
          flag={
            isLate(report) && (
              <Flag tone="warn" icon="clock">
                Late
              </Flag>
            )
          }
          note={wait ? spread(wait) : whyNoTimes(report)}
        />
        <Tile
          label="Run p95"
          value={run ? duration(run.p95) : '–'}
          note={run ? spread(run) : whyNoTimes(report)}
        />
      </dl>
      <div class="pair">
        <Funnel report={report} />
        <div class="stack">
          <Causes report={report} snapshot={snapshot} />
          <Remedies report={report} snapshot={snapshot} />
        </div>
      </div>
    </>
  );
}

/** An id holds only until a reload, so an address that has one gives way to the listener's lasting one. */
function ById({ id, snapshot }: { id: number; snapshot: Snapshot }): VNode {
  const listener = [...snapshot.listeners.values()].find((each) => each.id === id);
  useEffect(() => listener && location.replace(listenerLink(listener)), [listener?.id]);
  return listener ? (
    <Empty title="Loading…" />
  ) : (
    <Empty title="This listener is gone">It was removed or reloaded.</Empty>
  );
}

type Props<Subject> = Addressed & { subject: Subject; snapshot: Snapshot };

function ByKey({ subject, ...props }: Props<ListenerKey>): VNode {
  const { snapshot } = props;
  const listener = snapshot.listeners.get(keyOf(subject));
  // Its own first, if it is a job, and then the others of its app.
  const jobs = snapshot.jobs
    .filter(({ app }) => app === subject.app)
    .sort((a, b) => Number(b.name === subject.name) - Number(a.name === subject.name));
  return (
    <>
      {listener ? (
        <>
          <Heading listener={listener} />
          <Report listener={listener} snapshot={snapshot} />
        </>
      ) : (
        <Empty title="This listener is gone">
          <bdi>{labelOf(subject)}</bdi> is not registered now. It will show here if it comes back.
        </Empty>
      )}
      <Card title="Recent errors">
        <FailureGroups listener={subject} {...props} />
      </Card>
      <Jobs jobs={jobs} snapshot={snapshot} />
    </>
  );
}

export const Detail = ({ subject, ...props }: Props<ListenerKey | number>): VNode => (
  <>
    <a class="back" href={tabLink('handlers')}>
      <Icon name="back" /> All handlers
    </a>
    {typeof subject === 'number' ? (
      <ById id={subject} snapshot={props.snapshot} />
    ) : (
      <ByKey subject={subject} {...props} />
    )}
  </>
);
