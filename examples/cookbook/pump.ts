import { App } from 'headgate/apps';

const PUMP = 'switch.pump';

export default class Pump extends App<{ at?: string; minutes?: number }> {
  override onInitialize(): void {
    this.bus.runDaily(this.config.at ?? '06:00', () => this.#start(), { name: 'start' });
    this.bus.on('pump.stop', () => this.#stop(), { name: 'stop' });
  }

  async #start(): Promise<void> {
    // Skip this run unless the pump is off. A new timer would delay a stop that is overdue.
    if (this.api.getState(PUMP)?.state !== 'off') return;
    const { minutes = 10 } = this.config;
    const end = new Date(this.bus.scheduler.now() + minutes * 60_000);
    await this.bus.publishAt(end, 'pump.stop', null, { name: 'stop' });
    await this.api.callService('switch', 'turn_on', { entity_id: PUMP });
  }

  async #stop(): Promise<void> {
    await this.api.callService('switch', 'turn_off', { entity_id: PUMP });
    if (this.api.getState(PUMP)?.state !== 'off') throw new Error('The pump has not reported that it is off');
  }
}
