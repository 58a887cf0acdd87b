import { pipe, type OperatorFunction } from 'rxjs';
import { PermanentError } from '../engine/errors.js';
import { check } from '../support/check.js';
import { isPromiseLike } from '../support/promise-like.js';
import { accept } from './steps/accept.js';
import { mode } from './steps/mode.js';
import { operate } from './steps/operate.js';
import { runProject } from './steps/project.js';
import { step } from './steps/step.js';

/** What `validate` uses of a Standard Schema (standardschema.dev), as Zod, Valibot and ArkType make them. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaResult<Output> | Promise<SchemaResult<Output>>;
  };
}

export type SchemaResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

/** `T`, with `Output` as its data. */
export type Validated<T, Output> = T extends unknown ? Omit<T, 'data'> & { readonly data: Output } : never;

const MAX_ISSUES_SHOWN = 5;

/**
 * Checks each value's `data`, and emits a copy with the parsed `data`. A bad one is a `PermanentError`, whose
 * `cause` is the schema's issues. In a flow that fails its delivery. Elsewhere it ends the stream.
 *
 * ```text
 * source             -a-x-b-|     x is bad
 * validate(schema)   -A-#
 * ```
 *
 * Order is kept, even with an asynchronous schema. Completion waits for such a schema's answers.
 *
 * @example
 * bus.from('order.placed').pipe(validate(orderSchema)).listen(({ data }) => bill(data));
 */
export function validate<T extends { readonly data: unknown }, Output>(
  schema: StandardSchema<Output>,
): OperatorFunction<T, Validated<T, Output>> {
  check('validate', 'schema', schema, [
    'a Standard Schema',
    () => typeof schema?.['~standard']?.validate === 'function',
  ]);

  function parse(value: T): Promise<unknown> | [unknown] {
    const result = schema['~standard'].validate(value.data);
    return isPromiseLike(result)
      ? Promise.resolve(result).then((late) => parsed(value, late))
      : [parsed(value, result)];
  }

  return operate<T, Validated<T, Output>>('validate', {}, (scope) =>
    pipe(
      accept(scope, {}),
      step(undefined, (pass) => (job) => {
        pass(job);
        // Only an asynchronous schema leaves a wait that lending cannot see.
        if (!job.outcome) job.ticket?.deferHandler();
      }),
      mode(scope, 'queued', {}),
      runProject(scope, parse),
    ),
  );
}

function parsed<T, Output>(value: T, result: SchemaResult<Output>): unknown {
  if (!result.issues) return { ...value, data: result.value };
  const lines = result.issues.slice(0, MAX_ISSUES_SHOWN).map(({ message, path = [] }) => {
    const keys = path.map((step) => String(typeof step === 'object' ? step.key : step));
    return `${['data', ...keys].join('.')}: ${message}`;
  });
  throw new PermanentError(`Invalid ${lines.join('; ')}`, { cause: result.issues });
}
