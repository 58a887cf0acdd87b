import { App } from 'headgate/apps';

const DOOR = 'binary_sensor.back_door';

export default class DoorReminder extends App {
  override onInitialize(): void {
    const remind = (): unknown =>
      this.api.getState(DOOR)?.state === 'on' &&
      this.api.callService('notify', 'mobile_app_phone', {
        message: 'The back door is open',
        data: { actions: [{ action: 'SNOOZE_DOOR', title: 'Snooze' }] },
      });
    const snooze = (): unknown => {
      const later = new Date(this.bus.scheduler.now() + 30 * 60_000);
      return this.bus.publishAt(later, 'door.remind', null, { name: 'snoozed' });
    };

    this.bus.onStateChange(DOOR, remind, { name: 'open', changedTo: 'on', forMs: 600_000, immediate: true });
    this.bus.on('hass.event.mobile_app_notification_action', snooze, {
      name: 'reply',
      where: ({ data }) => (data as { action?: string }).action === 'SNOOZE_DOOR',
    });
    this.bus.on('door.remind', remind, { name: 'again' });
  }
}
