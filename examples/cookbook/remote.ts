import { App } from 'headgate/apps';

const SERVICES: Record<string, string> = { single: 'toggle', hold: 'turn_off' };

export default class Remote extends App {
  override onInitialize(): void {
    this.bus.onStateChange(
      'event.desk_remote',
      async ({ data }) => {
        const service = SERVICES[String(data.newState.attributes.event_type)];
        if (service) await this.api.callService('light', service, { entity_id: 'light.desk' });
      },
      { name: 'press', mode: 'queued' },
    );
  }
}
