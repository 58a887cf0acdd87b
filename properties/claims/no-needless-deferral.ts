import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { hangProneSystem, TOPICS } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { matches, type ListenerSpec } from '../system/system.js';
import { receiptOf } from '../system/trace.js';

/** Keeps only the publishes to topics that come after all of the listener's own. */
function downhill({
  debounceMs: _debounceMs,
  reaction: _reaction,
  pipe: _pipe,
  pauses: _pauses,
  timeoutMs,
  ...spec
}: ListenerSpec): ListenerSpec {
  const later = TOPICS.slice(TOPICS.findLastIndex((topic) => matches(spec.pattern, topic)) + 1);
  const script = spec.script.map((action) =>
    action.do === 'publish'
      ? { ...action, messages: action.messages.filter(({ topic }) => later.includes(topic)) }
      : action,
  );
  // Nobody waits for a stream whose body has timed out.
  return { ...spec, script, timeoutMs: spec.kind === 'stream' ? undefined : timeoutMs };
}

const acyclicSystem = hangProneSystem.map((system) => ({
  ...system,
  // A wildcard listener has one line for several topics, which can close a circle by itself.
  listeners: system.listeners.map((spec) =>
    downhill({ ...spec, pattern: spec.pattern.includes('*') ? 'a' : spec.pattern }),
  ),
}));

/** Where listeners form no cycle and none has a window, a pause or a pipe, a publish waits for every one of its deliveries. */
export const noNeedlessDeferral: Claim = {
  name: 'no-needless-deferral',
  runs: 1500,
  property: fc.asyncProperty(acyclicSystem, anySchedule, async (system, schedule) => {
    await runSystem(system, schedule, {
      unobserved: true,
      finally({ events }) {
        for (const event of events)
          ensure(!receiptOf(event)?.outcomes.deferred, `#${event.seq} was deferred`);
      },
    });
  }),
};
