import { noop } from 'rxjs';
import { aFunction, check } from '../../../support/check.js';
import type { Schedule } from '../cases/cases.js';
import { brokerSettingsOf } from '../check-options.js';
import { blame } from '../errors.js';
import { describeWaits } from '../ledger/hang.js';
import type { EventRecord } from '../ledger/ledger.js';
import type { Check, CheckDeliveryOptions, CheckTools, Setup } from '../options.js';
import type { Scene } from '../run/scene.js';
import type { Steps } from '../run/steps.js';
import { crashInPlace, takeForNew } from './lone-process.js';
import { currentProcess, Process } from './process.js';
import { TrialBroker } from './trial-broker.js';
import { Uplink } from './uplink.js';

/** How long a worker may stay down. No listener is absent for long enough to be given up. */
const DOWNTIME_MS = 5000;

/** A place in the group, which one process after another fills. */
interface Worker {
  readonly number: number;
  setup: Setup;
  process?: Process;
  /** The latest that a setup of its has returned. */
  check?: Check;
}

interface Parts {
  readonly scene: Scene;
  readonly steps: Steps;
  readonly tools: Omit<CheckTools, 'worker' | 'onCrash'>;
  readonly options: CheckDeliveryOptions;
  readonly schedule: Schedule;
}

/** The processes of one run, and their starts, crashes and restarts. */
export class Fleet {
  readonly broker: TrialBroker | undefined;
  /** Every one that a worker has had. */
  readonly processes: Process[] = [];
  /** Called for each new event of the code under test, once its bus or the broker has it. */
  onCaused: (record: EventRecord) => void = noop;
  readonly #parts: Parts;
  readonly #workers: Worker[];
  /** Over a broker, the case's events come from a process of their own, which no fault hits. */
  readonly #outsider: Process | undefined;
  /** What the workers have published, and the broker does not have yet. */
  readonly #unsent = new Map<EventRecord, Process>();

  constructor(parts: Parts) {
    const { scene, options } = parts;
    const { workers: length = 1, setup, bus = {} } = options;
    const settings = brokerSettingsOf(options);
    this.#parts = parts;
    this.#workers = Array.from({ length }, (_, index) => ({ number: index + 1, setup }));
    this.broker = settings && new TrialBroker(settings, (id) => this.#sent(id));
    this.#outsider = this.broker && new Process({ scene, bus, transport: this.broker.transport() });
  }

  get producer(): Process {
    return this.#outsider ?? this.processes[0]!;
  }

  /** The process whose code is running. */
  get current(): Process | undefined {
    return this.#parts.options.workers ? currentProcess() : this.processes[0];
  }

  get running(): Process[] {
    return this.#inState('running');
  }

  /** Those that may have messages. */
  get serving(): Process[] {
    return this.#inState('running', 'stopping');
  }

  /** A deploy takes the old ones first. */
  get nextToRestart(): Process[] {
    const { nextSetup } = this.#parts.options;
    const old = this.running.filter((process) => this.#workerOf(process).setup !== nextSetup);
    return old.length > 0 ? old : this.running;
  }

  get isIdle(): boolean {
    return this.processes.every(
      ({ state, internals }) => state === 'dead' || (state !== 'stopping' && internals.isIdle),
    );
  }

  get checks(): Check[] {
    return this.#workers.flatMap((worker) => worker.check ?? []);
  }

  describeWaits(): string[] {
    return this.#inState('starting', 'running', 'stopping').flatMap(({ bus, ledger }) =>
      describeWaits(bus, ledger),
    );
  }

  async start(): Promise<void> {
    for (const worker of this.#workers) await this.#setUp(worker, this.#spawn(worker));
  }

  disconnect(process: Process): void {
    process.ledger.log('the connection to the broker is lost');
    process.run(() => process.uplink!.disconnect());
  }

  async crash(process: Process): Promise<void> {
    const isReplaced = !!this.#parts.options.workers;
    process.ledger.log(isReplaced ? 'crashes' : 'the process crashes, and starts again');
    this.#reportUnsent(process);
    if (isReplaced) this.#replace(process);
    try {
      for (const hook of process.crashHooks) hook();
    } catch (cause) {
      throw blame('onCrash threw', cause);
    }
    if (!isReplaced) await crashInPlace(process);
  }

  restart(process: Process): void {
    const worker = this.#workerOf(process);
    worker.setup = this.#parts.options.nextSetup ?? worker.setup;
    process.ledger.log('begins to shut down');
    void process.shutDown().then(() => {
      if (process.state === 'dead') return;
      process.ledger.log('exits');
      this.#reportUnsent(process);
      this.#replace(process);
    });
  }

  /** For a run that is about to end: restarts a worker that a deploy has not reached. Says whether there was one. */
  continueDeploy(): boolean {
    const { nextSetup } = this.#parts.options;
    const old = nextSetup && this.#workers.find(({ setup }) => setup !== nextSetup);
    if (old) this.restart(old.process!);
    return !!old;
  }

  async close(): Promise<void> {
    const all = this.#outsider ? [...this.processes, this.#outsider] : this.processes;
    await Promise.all(all.map((process) => process.close()));
  }

  #inState(...states: Process['state'][]): Process[] {
    return this.#workers.flatMap(({ process }) => (process && states.includes(process.state) ? process : []));
  }

  #workerOf(process: Process): Worker {
    return this.#workers.find((worker) => worker.process === process)!;
  }

  #spawn(worker: Worker): Process {
    const { scene, steps, options, schedule } = this.#parts;
    const { broker } = this;
    const redelivered = (id: string): void => {
      process.ledger.log(`${scene.ledger.describe(scene.ledger.events.get(id)!)} arrives again`);
      if (!options.workers) takeForNew(process, id);
    };
    const process: Process = new Process({
      scene,
      bus: { ...options.bus, maxConcurrentDispatches: schedule.slots },
      transport:
        broker && new Uplink(scene, broker, { batch: options.workers && schedule.batch, redelivered }),
      worker: options.workers && worker.number,
      onPublished: (record) => (broker ? this.#unsent.set(record, process) : this.onCaused(record)),
    });
    process.turns = steps.turnsOf(process);
    this.processes.push(process);
    return (worker.process = process);
  }

  async #setUp(worker: Worker, process: Process): Promise<void> {
    const { tools, options } = this.#parts;
    const onCrash = (forget: () => void): void => {
      check('onCrash', 'callback', forget, aFunction);
      process.crashHooks.push(forget);
    };
    try {
      const verify = await process.run(() =>
        worker.setup(process.bus, { ...tools, worker: worker.number, onCrash }),
      );
      if (typeof verify === 'function') worker.check = verify;
      if (this.broker) await process.run(process.bus.start);
    } catch (cause) {
      throw blame(`${worker.setup === options.setup ? 'setup' : 'nextSetup'} threw`, cause);
    }
    for (const listener of process.ledger.listeners.values()) listener.isKnown = true;
    process.state = 'running';
  }

  /** The others go on without the worker, until the move that starts its next process. */
  #replace(process: Process): void {
    const { scene, steps, options } = this.#parts;
    const worker = this.#workerOf(process);
    process.die();
    const start = (): Promise<void> => {
      const next = this.#spawn(worker);
      next.ledger.log(worker.setup === options.setup ? 'starts again' : 'starts again, as nextSetup');
      return this.#setUp(worker, next);
    };
    const request = {
      what: `the setup of worker ${worker.number}`,
      work: start,
      encloses: true,
      withinMs: DOWNTIME_MS,
    };
    steps.begin(undefined, request).catch((cause: unknown) => scene.fail(blame('setup threw', cause)));
  }

  #sent(id: string): void {
    const record = this.#parts.scene.ledger.events.get(id)!;
    const listeners = this.serving.flatMap(({ ledger }) => [...ledger.listeners.values()]);
    const due = listeners.filter((listener) => listener.isKnown && listener.wants(record.event.topic));
    record.dueTo ??= new Set(due.map(({ role }) => role));
    if (this.#unsent.delete(record)) this.onCaused(record);
  }

  #reportUnsent(process: Process): void {
    for (const [record, publisher] of this.#unsent) {
      if (publisher !== process) continue;
      this.#unsent.delete(record);
      process.ledger.log(`${record.label} never reaches the broker`);
    }
  }
}
