/** Calls a handler, and tells `onEnd` whether it succeeded. What the handler returns or throws passes on. */
export function watchCall(call: () => unknown, onEnd: (succeeded: boolean) => void): unknown {
  const succeed = (value: unknown): unknown => {
    onEnd(true);
    return value;
  };
  const fail = (error: unknown): never => {
    onEnd(false);
    throw error;
  };
  let result: unknown;
  try {
    result = call();
  } catch (error) {
    fail(error);
  }
  return result instanceof Promise ? result.then(succeed, fail) : succeed(result);
}
