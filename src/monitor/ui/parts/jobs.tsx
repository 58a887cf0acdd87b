/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { JobSummary } from '../../api-types.js';
import { duration, moment, plural } from './format.js';
import type { Snapshot } from '../frame/live.js';
import { Card, Name } from './parts.js';

const SHOWN = 12;

const nextRun = ({ next_time: time }: JobSummary, now: number): { at: string; after: string } =>
  time === null || time <= now
    ? { at: 'Now', after: 'due or running' }
    : { at: moment(time, now), after: `in ${duration(time - now)}` };

export function Jobs({ jobs, snapshot }: { jobs: JobSummary[]; snapshot: Snapshot }): VNode | null {
  if (jobs.length === 0) return null;
  return (
    <Card title="Scheduled jobs">
      <ul class="rows">
        {jobs.slice(0, SHOWN).map((job) => {
          const { at, after } = nextRun(job, snapshot.bus.time);
          return (
            <li key={JSON.stringify([job.app, job.name])}>
              <div>
                <Name listener={{ app: job.app, name: job.name, occurrence: 1 }} among={snapshot} />
                <code>{job.schedule}</code>
              </div>
              <div class="number">
                {at}
                <div class="note">{after}</div>
              </div>
            </li>
          );
        })}
      </ul>
      {jobs.length > SHOWN && (
        <p class="more">And {plural(jobs.length - SHOWN, 'more job')}. Each is listed under Handlers.</p>
      )}
    </Card>
  );
}
