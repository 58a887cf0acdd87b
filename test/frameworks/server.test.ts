import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';
import { expect, it } from 'vitest';
import { bundleWithBlocks } from './blocks.js';

const load = async (entry: string) =>
  compileFunction(`${await bundleWithBlocks(entry, 'server')}; return app`, ['require'])(
    createRequire(import.meta.url),
  );

it.each(
  Object.entries({
    React: `import Shop from './shop.js'; import { renderToString } from 'react-dom/server';
      export const html = () => renderToString(<Shop />);`,
    Vue: `import Shop from './vue.js'; import { createSSRApp } from 'vue';
      import { renderToString } from 'vue/server-renderer';
      export const html = () => renderToString(createSSRApp(Shop));`,
    Svelte: `import Shop from './svelte.js'; import { render } from 'svelte/server';
      export const html = () => render(Shop).body;`,
  }),
)("the guide's %s block leaves no listener after a server's render", async (_, entry) => {
  const { bus, html } = await load(entry);
  expect(await html()).toContain('Price: ');
  expect(bus.listeners()).toEqual([]);
});

it("the guide's Angular block ends on a burst's last price, and with its injector", async () => {
  const { bus, injector, price } = await load(`import { Prices } from './angular.js';
    import { Injector, runInInjectionContext } from '@angular/core';
    export const injector = Injector.create({ providers: [] });
    export const { price } = runInInjectionContext(injector, () => new Prices());`);
  for (const each of [100, 101, 250]) await bus.publish('price', each);
  await bus.idle();
  injector.destroy();
  expect([price(), bus.listeners()]).toEqual([250, []]);
});
