// headgate replay office-history.csv --app examples/office/app.ts
import { App } from 'headgate/apps';

const MINUTE = 60_000;

export default class Office extends App {
  override onInitialize(): void {
    const call = (domain: string, service: string) => () =>
      this.api.callService(domain, service, { entity_id: `${domain}.office` });

    this.bus.onStateChange('binary_sensor.office_occupancy', call('light', 'turn_on'), {
      name: 'arrival',
      changedFrom: 'off',
      changedTo: 'on',
    });

    this.bus.onStateChange('binary_sensor.office_occupancy', call('light', 'turn_off'), {
      name: 'empty for 15 min',
      changedTo: 'off',
      forMs: 15 * MINUTE,
    });

    this.bus.onStateChange('sensor.office_co2', call('fan', 'turn_on'), {
      name: 'stuffy for 10 min',
      while: (ppm) => Number(ppm) > 1000,
      forMs: 10 * MINUTE,
    });

    this.bus.runDaily('07:30', call('climate', 'turn_on'), { name: 'morning' });
  }
}
