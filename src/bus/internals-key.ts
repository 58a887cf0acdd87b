/** A member of the bus, so that a copy made by spreading it, or a proxy, has it too. */
export const INTERNALS = /* @__PURE__ */ Symbol('headgate');
