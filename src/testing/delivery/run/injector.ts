import { settle } from '../../advance.js';
import { saturate } from '../../saturate.js';
import type { Fault } from '../cases/cases.js';
import type { Fleet } from '../workers/fleet.js';
import type { Process } from '../workers/process.js';
import type { StepFault } from './steps.js';

const OUTAGES = new Set<Fault['kind']>(['redelivery', 'crashes', 'restarts']);

/** Brings about a case's faults, each in its turn. Duplicates are left to `Arrivals`. */
export class Injector {
  /** Set while other work saturates a bus. */
  endSaturation: (() => void) | undefined;
  readonly #fleet: Fleet;
  readonly #faults: readonly Fault[];
  #stepsEnded = 0;

  constructor(fleet: Fleet, faults: readonly Fault[]) {
    this.#fleet = fleet;
    this.#faults = faults;
  }

  ofNextStep(): StepFault | undefined {
    const step = this.#stepsEnded++;
    const kinds = ['lostReplies', 'failingSteps'] as const;
    return kinds.find((kind) => this.#faults.some((fault) => fault.kind === kind && fault.at === step));
  }

  /** It gives a promise only for an outage, so that two moves can stay within one tick. */
  beforeMove(turn: number): Promise<void> | undefined {
    for (const { kind, at, pick } of this.#faults) {
      if (kind === 'saturation' && turn === at) this.#saturate(this.#victim(this.#fleet.running, pick));
      if (kind === 'saturation' && turn > at + pick) this.endSaturation?.();
    }
    const outages = this.#faults.filter(({ kind, at }) => at === turn && OUTAGES.has(kind));
    return outages.length > 0 ? this.#cause(outages) : undefined;
  }

  async #cause(outages: readonly Fault[]): Promise<void> {
    const fleet = this.#fleet;
    await settle();
    for (const { kind, pick } of outages) {
      const victim = this.#victim(kind === 'restarts' ? fleet.nextToRestart : fleet.serving, pick);
      if (!victim) continue;
      if (kind === 'restarts') fleet.restart(victim);
      else if (kind === 'crashes') await fleet.crash(victim);
      else fleet.disconnect(victim);
      await settle();
    }
  }

  /** Mostly one that has something to lose. */
  #victim(processes: readonly Process[], pick: number): Process | undefined {
    const busy = pick % 5 === 4 ? [] : processes.filter((process) => process.isBusy);
    const candidates = busy.length > 0 ? busy : processes;
    return candidates[pick % candidates.length];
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
