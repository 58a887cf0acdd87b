import { App } from 'headgate/apps';

type Forecasts = Record<string, { forecast: { precipitation?: number }[] }>;

export default class Forecast extends App {
  override onInitialize(): void {
    this.bus.runCron('0 7 * * MON-FRI', () => this.#warnOfRain(), { name: 'umbrella' });
  }

  async #warnOfRain(): Promise<void> {
    const data = { entity_id: 'weather.home', type: 'daily' };
    const response = await this.api.callService('weather', 'get_forecasts', data, { returnResponse: true });
    const rain = (response as Forecasts)['weather.home']?.forecast[0]?.precipitation ?? 0;
    if (rain > 1) await this.api.callService('notify', 'mobile_app_phone', { message: 'Take an umbrella' });
  }
}
