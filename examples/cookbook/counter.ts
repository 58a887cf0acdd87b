import { App } from 'headgate/apps';

export default class Counter extends App {
  override onInitialize(): void {
    this.bus.onStateChange(
      'binary_sensor.doorbell',
      async () => {
        const rings = ((await this.api.store.get<number>('rings')) ?? 0) + 1;
        await this.api.store.set('rings', rings);
        await this.api.setState('sensor.doorbell_rings', rings);
      },
      { name: 'count', changedTo: 'on', mode: 'queued' },
    );
  }
}
