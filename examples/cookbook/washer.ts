import { App } from 'headgate/apps';

const POWER = 'sensor.washer_power';

export default class Washer extends App {
  override onInitialize(): void {
    this.bus.onStateChange(POWER, () => this.api.store.set('washing', true), {
      name: 'started',
      while: (watts) => Number(watts) > 100,
      immediate: true,
    });
    this.bus.onStateChange(POWER, () => this.#finished(), {
      name: 'finished',
      while: (watts) => Number(watts) < 5,
      forMs: 3 * 60_000,
      immediate: true,
    });
  }

  async #finished(): Promise<void> {
    if (!(await this.api.store.get('washing'))) return;
    await this.api.callService('notify', 'mobile_app_phone', { message: 'The laundry is done' });
    await this.api.store.delete('washing');
  }
}
