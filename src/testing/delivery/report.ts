import { DeliveryCheckError } from './errors.js';
import type { Failure } from './run/trial.js';

const MAX_TIMELINE_LINES = 120;

/** The error that shows the user a failing run. */
export function explain(
  { plan: { schedule, events }, violation, timeline }: Failure,
  seed: number,
  stringify: (value: unknown) => string,
): DeliveryCheckError {
  const { slots } = schedule;
  const half = MAX_TIMELINE_LINES / 2;
  const omitted = timeline.length - MAX_TIMELINE_LINES;
  const shown =
    omitted > 0
      ? [...timeline.slice(0, half), `... ${omitted} more lines`, ...timeline.slice(-half)]
      : timeline;
  const message = [
    violation.message.trimEnd(),
    '',
    `seed: ${seed}`,
    `slots: ${slots}`,
    `events: ${stringify(events)}`,
    'timeline:',
    ...shown.map((line) => `  ${line}`),
  ].join('\n');
  return new DeliveryCheckError(
    message,
    { seed, slots, events, timeline },
    'cause' in violation ? { cause: violation.cause } : {},
  );
}
