import { settle } from '../../advance.js';
import { saturate } from '../../saturate.js';
import type { Fault } from '../cases/cases.js';
import type { Fleet } from '../workers/fleet.js';
import type { Process } from '../workers/process.js';
import type { Scene } from './scene.js';
import type { StepFault } from './step.js';

const OUTAGES = new Set<Fault['kind']>(['redelivery', 'crashes', 'restarts']);

/** A fault counts only the moves at which some process is like this, and hits such a one. */
const AIMS = ['busy', 'writing', 'any', 'busy'] as const;

type Aim = (typeof AIMS)[number];

function aimOf({ kind, pick }: Fault): Aim {
  const aim = kind === 'saturation' ? 'any' : AIMS[pick % AIMS.length]!;
  return aim === 'writing' && !OUTAGES.has(kind) ? 'busy' : aim;
}

interface Parts {
  readonly scene: Scene;
  readonly fleet: Fleet;
}

/** Brings about a case's faults, each in its turn. Duplicates and late events are left to `Arrivals`. */
export class Injector {
  /** Set while other work saturates a bus. */
  endSaturation: (() => void) | undefined;
  readonly #parts: Parts;
  readonly #faults: readonly Fault[];
  /** For each fault, how many moves it has counted. */
  readonly #counts: number[] = [];
  #stepsEnded = 0;

  constructor(parts: Parts, faults: readonly Fault[]) {
    this.#parts = parts;
    this.#faults = faults;
  }

  ofNextStep(): StepFault | undefined {
    const step = this.#stepsEnded++;
    const kinds = ['lostReplies', 'failingSteps'] as const;
    return kinds.find((kind) => this.#faults.some((fault) => fault.kind === kind && fault.at === step));
  }

  /** It gives a promise only for an outage, so that two moves can stay within one tick. */
  beforeMove(): Promise<void> | undefined {
    const { fleet, scene } = this.#parts;
    const { serving } = fleet;
    const outages: Fault[] = [];
    for (const [index, fault] of this.#faults.entries()) {
      const { kind, at, pick } = fault;
      if (!serving.some((process) => this.#fits(process, aimOf(fault)))) continue;
      const move = this.#counts[index] ?? 0;
      this.#counts[index] = move + 1;
      if (kind === 'saturation' && move > at + pick) this.endSaturation?.();
      if (move !== at) continue;
      if (kind === 'saturation') this.#saturate(this.#victim(fleet.running, fault));
      if (kind === 'slowMove' && scene.moves.length > 0)
        scene.moves.at(-1 - (pick % scene.moves.length))!.isSlow = true;
      if (OUTAGES.has(kind)) outages.push(fault);
    }
    return outages.length > 0 ? this.#cause(outages) : undefined;
  }

  async #cause(outages: readonly Fault[]): Promise<void> {
    const { fleet, scene } = this.#parts;
    await settle();
    for (const fault of outages) {
      const { kind, pick } = fault;
      const victim = this.#victim(kind === 'restarts' ? fleet.nextToRestart : fleet.serving, fault);
      if (!victim) continue;
      if (kind === 'restarts') fleet.restart(victim);
      else if (kind === 'crashes') await fleet.crash(victim);
      else fleet.disconnect(victim);
      // What harms most is that its handlers go on, and are overtaken.
      const steps: ReadonlySet<object> = victim.steps;
      if (pick % 3 !== 2) for (const move of scene.moves) move.isSlow ||= steps.has(move.owner);
      await settle();
    }
  }

  #fits(process: Process, aim: Aim): boolean {
    if (aim === 'any' || process.uplink?.isWriting) return true;
    return aim === 'busy' && (process.internals.backlog.size > 0 || process.steps.size > 0);
  }

  #victim(processes: readonly Process[], fault: Fault): Process | undefined {
    const fitting = processes.filter((process) => this.#fits(process, aimOf(fault)));
    const candidates = fitting.length > 0 ? fitting : processes;
    return candidates[Math.floor(fault.pick / AIMS.length) % candidates.length];
  }

  #saturate(process: Process | undefined): void {
    if (!process) return;
    process.ledger.log('other work saturates the bus');
    const release = saturate(process.internals);
    this.endSaturation = (): void => {
      this.endSaturation = undefined;
      process.ledger.log('the other work ends');
      if (process.state !== 'dead') process.run(release);
    };
  }
}
