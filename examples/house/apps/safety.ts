import { App } from 'headgate/apps';
import type { HouseEvents } from './events.js';

export default class Safety extends App<{ phone: string; reservedSlots?: number }, HouseEvents> {
  override onInitialize(): void {
    // `block`, the default, waits for a slot, so no alarm is ever missed. With `reservedSlots` it has
    // a slot of its own, so none is late either. The handler lends that slot to its own publish.
    this.bus.onStateChange(
      'binary_sensor.*_smoke',
      (event, ctx) => ctx.publish('house.alarm', { source: event.data.entityId }),
      { name: 'smoke alarm', changedTo: 'on', priority: 10, reservedSlots: this.config.reservedSlots },
    );

    this.bus.on(
      'house.alarm',
      ({ data }) => this.api.callService('notify', this.config.phone, { message: `Smoke: ${data.source}` }),
      { name: 'call the phone', retry: { attempts: 3, delayMs: 500 } },
    );
  }
}
