import type { Subscription } from 'rxjs';
import type { Bus } from '../bus/index.js';
import type { Clock } from '../support/clock.js';
import type { ValueStore } from './store/app-store.js';
import type { Home, HomeFeatures } from './home/home.js';
import type { Place } from './home/location.js';
import type { LogEntry } from './logger.js';

/** An entity id or pattern that an app has used, and that may be misspelt. */
export interface EntityMention {
  readonly app: string;
  readonly pattern: string;
  readonly use: 'listen' | 'read' | 'call';
}

/** What the command line tells a host, and users do not. */
export interface CommandSettings {
  readonly onEntityNamed?: (mention: EntityMention) => void;
  /** Why there is no store. Jobs then keep their progress in memory, and `publishAt` rejects. */
  readonly cannotStore?: string;
  /** Timers are meant to end with the recording, so none is reported as dropped. */
  readonly isReplay?: boolean;
  /** The time by the home's clock, which dates its states. The default is the bus's. */
  readonly homeTime?: () => number;
}

/** What a host gives to each of its apps. */
export interface Surroundings extends CommandSettings {
  readonly bus: Bus;
  /** For durations. */
  readonly clock: Clock;
  readonly home: Home & Partial<HomeFeatures>;
  readonly store: ValueStore;
  /** What is stored will be there after a restart. */
  readonly hasStore: boolean;
  /** Read each time, since a home may tell of another after an outage. */
  readonly place: () => Place;
  readonly log: (entry: LogEntry) => void;
  readonly hookTimeoutMs: number;
  /** Once it is closed, so is every `forMs` hold and every job's timer, and no more begin. */
  readonly timers: Subscription;
  readonly homeTime: () => number;
}
