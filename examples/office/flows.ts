// headgate replay office.jsonl --app examples/office/flows.ts
import type { Bus } from 'headgate';
import { batch } from 'headgate/operators';
import { distinctUntilChanged, filter, map } from 'rxjs';
import type { OfficeEvents } from './listeners.js';

export default function listen(bus: Bus<OfficeEvents>): void {
  // Once each time the air turns stuffy, not once for each reading.
  bus
    .from('sensor.office_co2')
    .pipe(
      map(({ data }) => data.state > 1000),
      distinctUntilChanged(),
      filter((stuffy) => stuffy),
    )
    .listen(() => console.log(`${new Date(bus.scheduler.now()).toISOString()}  Open a window`), {
      name: 'stuffy',
    });

  // The set stands for a table whose primary key is the event's id. The last batch comes at its time.
  const archive = new Set<string>();
  bus
    .from('*')
    .pipe(batch({ size: 5000, maxWaitMs: 24 * 3_600_000 }))
    .listen(
      (events) => {
        for (const { id } of events) {
          if (archive.has(id)) throw new Error(`The event ${id} is in the archive already`);
          archive.add(id);
        }
        console.log(`Archived ${events.length} events, ${archive.size} in all`);
      },
      { name: 'archive', mode: 'queued' },
    );
}
