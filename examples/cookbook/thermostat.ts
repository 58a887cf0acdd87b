import { App } from 'headgate/apps';

export default class Thermostat extends App<{ target?: number }> {
  override onInitialize(): void {
    const { target = 20 } = this.config;
    const when = (service: string, test: (error: number) => boolean): unknown =>
      this.bus.onStateChange(
        'sensor.study_temperature',
        () => this.api.callService('switch', service, { entity_id: 'switch.heater' }),
        {
          name: service,
          while: (degrees) => test(Number(degrees) - target),
          immediate: true,
          everyTransition: true,
        },
      );

    when('turn_on', (error) => error < -0.5);
    when('turn_off', (error) => error > 0.5 || Number.isNaN(error));
  }
}
