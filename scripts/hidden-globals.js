// Jest's jsdom hides these globals, which Node and browsers have. The CommonJS build takes them from here.
const builtIn = (name) => globalThis.process?.getBuiltinModule?.(`node:${name}`);

export const TextEncoder = globalThis.TextEncoder ?? builtIn('util')?.TextEncoder;
export const TextDecoder = globalThis.TextDecoder ?? builtIn('util')?.TextDecoder;
export const MessageChannel = globalThis.MessageChannel ?? builtIn('worker_threads')?.MessageChannel;
export const structuredClone =
  globalThis.structuredClone ?? ((value) => builtIn('v8').deserialize(builtIn('v8').serialize(value)));
