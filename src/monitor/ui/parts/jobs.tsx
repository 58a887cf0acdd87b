/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { JobSummary } from '../../api-types.js';
import { duration, plural, zonedMoment } from './format.js';
import type { Snapshot } from '../frame/live.js';
import { Card, Name } from './parts.js';

const SHOWN = 12;

/** On the clocks that its schedule means. A browser may be too old to know the zone, and then names its own. */
function timeOf(time: number, now: number, zone: string | null): string {
  try {
    return zonedMoment(time, now, zone ?? undefined);
  } catch {
    return zonedMoment(time, now);
  }
}

const nextRun = (
  { next_time: time, time_zone: zone }: JobSummary,
  now: number,
): { at: string; after: string } =>
  time === null || time <= now
    ? { at: 'Now', after: 'due or running' }
    : { at: timeOf(time, now, zone), after: `in ${duration(time - now)}` };

export function Jobs({ jobs, snapshot }: { jobs: JobSummary[]; snapshot: Snapshot }): VNode | null {
  if (jobs.length === 0) return null;
  return (
    <Card title="Scheduled jobs">
      <ul class="rows">
        {jobs.slice(0, SHOWN).map((job, index) => {
          const { at, after } = nextRun(job, snapshot.bus.time);
          return (
            <li key={index}>
              <div>
                <Name listener={{ app: job.app, name: job.name, occurrence: 1 }} among={snapshot} />
                <code>
                  {job.schedule}
                  {job.time_zone !== null && ` (${job.time_zone})`}
                </code>
              </div>
              <div class="number">
                {at}
                <div class="note">{after}</div>
              </div>
            </li>
          );
        })}
      </ul>
      {jobs.length > SHOWN && <p class="more">And {plural(jobs.length - SHOWN, 'more job')}.</p>}
    </Card>
  );
}
