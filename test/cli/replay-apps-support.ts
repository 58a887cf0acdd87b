import { folderWith, startCommand } from '../support/command.js';

export const files = {
  'history.csv': `entity_id,state,last_changed
binary_sensor.door,on,2025-01-06T00:00:00.000Z
binary_sensor.door,off,2025-01-06T08:00:00.000Z
binary_sensor.door,on,2025-01-06T09:00:00.000Z
binary_sensor.door,off,2025-01-06T12:00:00.000Z
sun.sun,below_horizon,2025-01-06T00:00:00.000Z
sun.sun,above_horizon,2025-01-06T08:30:00.000Z
`,
  'door.ts': `import { App } from 'headgate/apps';
    export default class Door extends App<{ phone?: string }> {
      onInitialize() {
        const tell = (what: string) => async (_: unknown, ctx: any) => {
          const sun = this.api.getState('sun.sun')?.state;
          await ctx.sleep(0);
          await this.api.callService('notify', this.config.phone ?? 'nobody', { what, sun });
        };
        this.bus.onStateChange('binary_sensor.door', tell('opened'), { name: 'opened', changedTo: 'on' });
        this.bus.onStateChange('binary_sensor.door', tell('shut'), { name: 'shut', changedTo: 'off', forMs: 600_000 });
      }
      onShutdown() { this.logger.info('bye'); }
    }`,
};
export const replay = (more: Record<string, string>, ...flags: string[]) =>
  startCommand(['replay', 'history.csv', '--app', 'door.ts', ...flags], folderWith({ ...files, ...more }))
    .ended;

export const appWith = (body: string) => ({
  'door.ts': `import { App } from 'headgate/apps';
    export default class Door extends App { onInitialize() { const { bus, api, logger } = this; ${body} } }`,
});
