import type { AnyEvents } from '../bus/events.js';
import type { AppApi } from './app-api.js';
import type { AppBus } from './app-bus.js';
import type { Logger } from './logger.js';

/** What a host gives to an app. A subclass with a constructor passes it on to `super`. */
export interface AppContext<Config = Record<string, unknown>> {
  readonly name: string;
  readonly bus: AppBus;
  readonly api: AppApi;
  readonly logger: Logger;
  readonly config: Config;
  readonly signal: AbortSignal;
}

export type AppClass<Config = Record<string, unknown>> = new (context: AppContext<Config>) => {
  onInitialize(): void | Promise<void>;
  onShutdown(): void | Promise<void>;
};

/** A mark rather than `instanceof`, so that an app built on another copy of the package is recognised. */
const MARK = Symbol.for('headgate.App');

/**
 * An automation. `Events` types the topics of `bus.on` and `bus.publish`.
 *
 * @example
 * export default class Smoke extends App<{ phone: string }> {
 *   override onInitialize() {
 *     this.bus.onStateChange('binary_sensor.*_smoke', () => this.api.callService('notify', this.config.phone),
 *       { name: 'smoke', changedTo: 'on' });
 *   }
 * }
 */
export class App<Config = Record<string, unknown>, Events = AnyEvents> {
  readonly name: string;
  readonly bus: AppBus<Events>;
  readonly api: AppApi;
  readonly logger: Logger;
  readonly config: Config;
  /** Aborts when this version of the app is stopped or replaced, or has failed to start. */
  readonly signal: AbortSignal;

  constructor(context: AppContext<Config>) {
    if (!(context as Partial<AppContext> | undefined)?.bus) {
      throw new TypeError('An app is made by its host, and its constructor must call super(context)');
    }
    this.name = context.name;
    this.bus = context.bus as unknown as AppBus<Events>;
    this.api = context.api;
    this.logger = context.logger;
    this.config = context.config;
    this.signal = context.signal;
  }

  /** Registers the app's listeners. If it throws, the app does not start. */
  onInitialize(): void | Promise<void> {}

  /** Called once for an app that had started, after its listeners have ended. */
  onShutdown(): void | Promise<void> {}
}

Object.defineProperty(App, MARK, { value: true });

export const isAppClass = (value: unknown): value is AppClass<unknown> =>
  typeof value === 'function' && MARK in value;
