import { App } from 'headgate/apps';

export default class Porch extends App {
  override onInitialize(): void {
    const light = (service: string) => () =>
      this.api.callService('light', service, { entity_id: 'light.porch' });
    const retry = { attempts: 10, delayMs: 60_000 };

    this.bus.runAtSun('sunset', light('turn_on'), { name: 'evening', offsetMs: -15 * 60_000, retry });
    this.bus.runDaily('23:30', light('turn_off'), { name: 'night', retry });
  }
}
