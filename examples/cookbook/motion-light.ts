import { App } from 'headgate/apps';
import type { Subscription } from 'rxjs';

const MOTION = 'binary_sensor.hall_motion';

export default class MotionLight extends App {
  #timeout?: Subscription;

  override onInitialize(): void {
    const follow = (): unknown => this.#follow();
    this.bus.onStateChange(MOTION, follow, { name: 'motion', immediate: true, everyTransition: true });
    this.bus.on('hass.connected', follow, { name: 'after an outage' });
  }

  async #follow(): Promise<void> {
    this.#timeout?.unsubscribe();
    if (this.api.getState(MOTION)?.state === 'on') await this.#light('turn_on');
    else this.#timeout = this.bus.runIn(5 * 60_000, () => this.#light('turn_off'), { name: 'timeout' });
  }

  #light(service: string): Promise<unknown> {
    return this.api.callService('light', service, { entity_id: 'light.hall' });
  }
}
