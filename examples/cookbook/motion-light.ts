import { App } from 'headgate/apps';

const MOTION = 'binary_sensor.hall_motion';
const TIMEOUT_MS = 5 * 60_000;

export default class MotionLight extends App {
  override onInitialize(): void {
    const turnOn = (): unknown => this.#turnOnForMotion();
    this.bus.onStateChange(MOTION, turnOn, { name: 'motion', immediate: true, everyTransition: true });
    this.bus.on('hass.connected', turnOn, { name: 'after an outage' });
    this.bus.on('hall.timeout', () => this.#turnOffIfQuiet(), { name: 'timeout' });
  }

  async #turnOnForMotion(): Promise<void> {
    if (this.api.getState(MOTION)?.state !== 'on') return;
    await this.#setTimer(this.bus.scheduler.now() + TIMEOUT_MS);
    await this.api.callService('light', 'turn_on', { entity_id: 'light.hall' });
  }

  async #turnOffIfQuiet(): Promise<void> {
    const now = this.bus.scheduler.now();
    const motion = this.api.getState(MOTION);
    const quietSince = motion?.state === 'on' ? now : Date.parse(motion?.lastChanged ?? '');
    if (quietSince + TIMEOUT_MS > now) await this.#setTimer(quietSince + TIMEOUT_MS);
    else await this.api.callService('light', 'turn_off', { entity_id: 'light.hall' });
  }

  #setTimer(time: number): Promise<void> {
    return this.bus.publishAt(new Date(time), 'hall.timeout', null, { name: 'timeout' });
  }
}
