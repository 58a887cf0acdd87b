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

    this.bus.onStateChange(DOOR, remind, { name: 'open', changedTo: 'on', forMs: 600_000, immediate: true });
    this.bus.on(
      'hass.event.mobile_app_notification_action',
      () => this.bus.runIn(30 * 60_000, remind, { name: 'snoozed' }),
      { name: 'reply', where: ({ data }) => (data as { action?: string }).action === 'SNOOZE_DOOR' },
    );
  }
}
