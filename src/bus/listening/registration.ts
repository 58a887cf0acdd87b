import type { OperatorFunction } from 'rxjs';
import type { Scope } from '../../engine/scope.js';
import type { Step } from '../../operators/steps/step.js';
import type { ListenerOptions } from '../options.js';
import type { HandlerContext } from './context.js';

export type AnyHandler = (value: unknown, ctx: HandlerContext) => unknown;

export type Operator = OperatorFunction<unknown, unknown>;

/** A stream's step travels among its listener's options, so that whatever wraps `listen` passes it on. */
export const READER = /* @__PURE__ */ Symbol('reader');

/** Marks a listener that gets its events only from this process, so that no broker is told of it. */
export const LOCAL = /* @__PURE__ */ Symbol('local');

export interface Registration {
  readonly patterns: readonly string[];
  readonly operators: readonly Operator[];
  readonly handler: AnyHandler;
  readonly options: ListenerOptions<unknown> & { [READER]?: (scope: Scope) => Step<unknown>; [LOCAL]?: true };
}
