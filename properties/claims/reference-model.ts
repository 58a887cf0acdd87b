import fc from 'fast-check';
import { ensureSame, type Claim } from '../claim.js';
import { anyCommands, anyLimits, withoutTies, type Command } from '../model/commands.js';
import { Model } from '../model/model.js';
import { Subject } from '../model/subject.js';

function apply(command: Command, model: Model, subject: Subject) {
  const listeners = subject.subscriptions.length;
  const unfinished = [...subject.unfinished.keys()];
  for (const side of [model, subject]) {
    if (command.do === 'on' && model.shutdown === 'open') side.on(withoutTies(command.rules, listeners));
    if (command.do === 'unsubscribe') side.unsubscribe(command.pick % listeners);
    if (command.do === 'publish') side.publish(command.topic, command.value, command.background);
    if (command.do === 'shutdown') side.beginShutdown(command.ms + 0.5);
    if (command.do === 'finish' && unfinished.length > 0) {
      side.finish(unfinished[command.pick % unfinished.length]!, command.failed);
    }
  }
}

function expected(model: Model) {
  const { calls, shutdown, backgroundTasks, inlineFallbacks, refused } = model;
  return {
    calls,
    shutdown,
    outcomes: model.deliveries.map(({ outcome }) => outcome),
    settled: model.deliveries.length - model.unsettled.length,
    answers: model.publishes.map((publish) =>
      publish.answer !== 'inline' || publish.isAnswered ? publish.answer : undefined,
    ),
    load: [model.running.length, model.waiting.length, model.unsettled.length],
    counts: [backgroundTasks, inlineFallbacks, refused],
  };
}

function actual({ bus, calls, shutdown, outcomes, answers }: Subject, model: Model) {
  const { inFlight, waiting, backlog, backgroundTasks, inlineFallbacks, refused } = bus.stats();
  return {
    calls,
    shutdown,
    outcomes: model.deliveries.map(({ name }) => outcomes.get(name)),
    settled: outcomes.size,
    answers,
    load: [inFlight, waiting, backlog],
    counts: [backgroundTasks, inlineFallbacks, refused],
  };
}

/** After each command, the bus and the model agree on every call, outcome, answer and count. */
export const referenceModel: Claim = {
  name: 'reference-model',
  runs: 3000,
  property: fc.asyncProperty(
    fc.record({ limits: anyLimits, commands: anyCommands }),
    async ({ limits, commands }) => {
      const [model, subject] = [new Model(limits), new Subject(limits)];
      for (const [index, command] of commands.entries()) {
        apply(command, model, subject);
        const ms = command.do === 'advance' ? command.ms : 1;
        model.advance(ms);
        await subject.advance(ms);
        ensureSame(actual(subject, model), expected(model), `After command ${index}`);
      }
    },
  ),
};
