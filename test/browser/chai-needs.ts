// Chai tells its plugins of new assertions through these, which a bare context lacks. Nothing listens.
const standIns = {
  Event: class {},
  EventTarget: class {
    dispatchEvent() {}
  },
};
const missing = Object.entries(standIns).filter(([name]) => !(name in globalThis));
Object.assign(globalThis, Object.fromEntries(missing));

/** Takes the stand-ins away, so that the code under test does not find them. */
export function chaiHasLoaded() {
  for (const [name] of missing) Reflect.deleteProperty(globalThis, name);
}
