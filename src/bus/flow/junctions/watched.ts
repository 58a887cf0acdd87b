import type { Ticket } from '../../../engine/job.js';
import { MARK, type Site } from '../../../engine/site.js';
import { complete, completeInput, error } from './endings.js';
import { Junction, type Section } from './junction.js';
import { review } from '../holding/keeping.js';
import { Queue } from '../holding/queue.js';
import type { Run } from '../run.js';
import { FlowSite } from '../site.js';
import { watch, type AnySubscriber, type Methods } from './subscribers.js';
import { add, joinPath, unsubscribe } from './tree.js';
import { arrive, next, take } from './values.js';
import { untrackWork } from './work.js';

const methods: Methods<Junction> = {
  next(value) {
    next(this[MARK], value);
  },
  error(thrown) {
    error(this[MARK], thrown);
  },
  complete() {
    complete(this[MARK]);
  },
  unsubscribe() {
    unsubscribe(this[MARK]);
  },
  add(teardown) {
    add(this[MARK], teardown);
  },
};

/** A junction, with its subscriber's methods turned to the rules of this folder. */
export class Watched extends Junction {
  constructor(
    run: Run,
    subscriber: AnySubscriber,
    parent: Junction | undefined,
    section: Section,
    isOutlet = false,
  ) {
    super(run, subscriber, parent, section);
    watch<Junction>(subscriber, this, methods);
    this.onPath = this.isOutlet = isOutlet;
    const inside = isOutlet ? undefined : parent;
    const index = inside ? inside.inputs++ : 0;
    if (!section.isOpening || !(isOutlet || inside?.seat)) return;
    const seat = (this.seat = inside ? ((inside.seat!.inputs ??= [])[index] ??= {}) : section.seat);
    seat.junction = this;
    if (!seat.queue) return;
    seat.queue.taker = this;
    // Its source says so again, if that has completed.
    if (inside) seat.queue.completes = false;
    run.later(() => {
      // Behind a Subject, as within `connect`, no event may have come yet to show that it is on the path.
      if (seat.queue!.isBusy) joinPath(this);
      seat.queue!.wake();
    });
  }

  get queue(): Queue {
    const seat = (this.seat ??= { junction: this });
    return (seat.queue ??= new Queue(this.run, this.section.stage.tally('queue', 'queued'), this));
  }

  take(value: unknown, ticket: Ticket | undefined): void {
    take(this, value, ticket);
  }

  arrive(value: unknown, ticket: Ticket | undefined): void {
    arrive(this, value, ticket);
  }

  complete(): void {
    completeInput(this);
    if (this.parent?.keepers) review(this.parent);
  }

  adopt(child: AnySubscriber): Junction {
    return new Watched(this.run, child, this, this.section);
  }

  /** Our operators belong to a flow where its events pass through them, or within an event's work. */
  site(isOwn: boolean): Site | undefined {
    if (isOwn && this.onPath && !this.work) return (this.ownSite ??= new FlowSite(this));
    const root = this.workRoot;
    return root && new FlowSite(root);
  }

  untrack(): void {
    const root = this.workRoot;
    if (root) this.run.step(undefined, () => (untrackWork(root), review(root.parent!)));
  }

  private get workRoot(): Junction | undefined {
    let at = this as Junction | undefined;
    while (at && !at.work && !at.onPath) at = at.parent;
    return at?.work && at;
  }
}
