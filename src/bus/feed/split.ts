/* Takes a batch apart where it stands, so that what one of its events does is not laid at the door of the others. */
import type { Job, Ticket } from '../../engine/job.js';
import { CANCELLED, NOTHING } from '../../engine/outcome.js';
import { Batch, type Contents } from '../flow/batch.js';
import type { Listener } from '../listening/listener.js';
import { Singles, type Single } from './singles.js';

/** A pipe that has ended, as after `take`, can pass no item on. */
export const canSplit = ({ ticket }: Job, { routed }: Listener): boolean =>
  !routed.closed && (contentsOf(ticket)?.items.length ?? 0) > 1;

/** Ends the job, and has its items go on singly from where their batch was made. */
export function split(job: Job, { options: { mode, debounceMs }, routed }: Listener): void {
  const batch = job.ticket!;
  const contents = contentsOf(batch)!;
  // Under these options the items would knock each other out, so there each waits for the one before it.
  const isOneByOne = mode === 'single' || mode === 'restart' || debounceMs !== undefined;
  const singles = new Singles(contents);
  const send = (ticket: Single | undefined): void => {
    // Its listener may have been removed while the items before it ran.
    if (!ticket || routed.closed) return ticket?.release(CANCELLED);
    contents.resend(ticket.contents!.values, ticket);
    ticket.release(NOTHING);
  };
  singles.tickets.forEach((ticket, index) => {
    ticket.onEnded = (ending): void => {
      singles.ended(ticket, ending);
      if (isOneByOne) void Promise.resolve(singles.tickets[index + 1]).then(send);
    };
  });
  // Only the items hold the events from here on, or a handler that shuts the bus down would cancel them all.
  job.ticket = undefined;
  batch.release(NOTHING, job);
  // In a line, the items stand behind the batch before that gives up its place.
  if (!isOneByOne) singles.tickets.forEach(send);
  job.settle('handled');
  if (isOneByOne) send(singles.tickets[0]);
}

/** What the latest batch behind a value was made of. */
function contentsOf(ticket: Ticket | undefined): Contents | undefined {
  if (!(ticket instanceof Batch)) return undefined;
  const { contents } = ticket;
  // A batch of one batch is split further up.
  return (contents?.items.length === 1 && contentsOf(contents.items[0]!.ticket)) || contents;
}
