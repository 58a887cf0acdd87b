import { App } from 'headgate/apps';

export default class Lights extends App<{ offAfterMs: number }> {
  override onInitialize(): void {
    const hall = (service: string) => () =>
      this.api.callService('light', service, { entity_id: 'light.hall' });

    this.bus.onStateChange('binary_sensor.hall_motion', hall('turn_on'), {
      name: 'hall on',
      changedTo: 'on',
      mode: 'single',
    });

    this.bus.onStateChange('binary_sensor.hall_motion', hall('turn_off'), {
      name: 'hall off',
      changedTo: 'off',
      forMs: this.config.offAfterMs,
    });

    this.bus.runAtSun('sunrise', hall('turn_off'), { name: 'daylight' });
  }
}
