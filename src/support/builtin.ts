/** One of Node's modules, where the runtime has it. It is looked up, not imported, for bundlers' sake. */
export function builtin<Module>(id: string): Module | undefined {
  const { process } = globalThis as { process?: { getBuiltinModule?(id: string): unknown } };
  return process?.getBuiltinModule?.(id) as Module | undefined;
}
