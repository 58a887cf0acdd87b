import { expect, it } from 'vitest';
import { App } from '../../apps/index.js';
import { createTestHome } from './index.js';

class Porch extends App<{ light: string }> {
  override onInitialize() {
    this.bus.onStateChange(
      'binary_sensor.door',
      async (_, ctx) => {
        const data = { entity_id: this.config.light };
        this.logger.info(await this.api.callService('light', 'turn_on', data, { returnResponse: true }));
        await ctx.sleep(5000);
        await this.api.callService('light', 'turn_off', {}, { target: { entity_id: this.config.light } });
      },
      { name: 'porch', changedTo: 'on' },
    );
  }

  override onShutdown() {
    this.logger.info('bye');
  }
}

async function porch() {
  const home = createTestHome({ states: { 'binary_sensor.door': 'off' }, start: new Date(1000) });
  await home.load(Porch, { light: 'light.porch' });
  return home;
}

it('lists calls with their time, as time is advanced', async () => {
  const home = await porch();
  await home.setState('binary_sensor.door', 'on');
  await home.advance(4999);
  expect(home.calls).toHaveLength(1);
  await home.advance(1);
  expect(home.calls).toEqual([
    { time: 1000, domain: 'light', service: 'turn_on', data: { entity_id: 'light.porch' } },
    { time: 6000, domain: 'light', service: 'turn_off', data: {}, target: { entity_id: 'light.porch' } },
  ]);
});

it('answers from a mock, and fails the step in which a handler fails', async () => {
  const home = await porch();
  home.mockService('light.turn_on', () => 'lit');
  home.mockService('light.turn_off', () => Promise.reject(new Error('jammed')));
  await home.setState('binary_sensor.door', 'on');
  expect(home.logs).toMatchObject([{ app: 'Porch', values: ['lit'] }]);
  await expect(home.advance(5000)).rejects.toThrow('jammed');
});

it('drains a sleeping handler at stop, and then calls onShutdown', async () => {
  const home = await porch();
  await home.setState('binary_sensor.door', 'on');
  await home.stop();
  expect(home.calls).toHaveLength(2);
  expect(home.logs.at(-1)).toMatchObject({ values: ['bye'], time: 6000 });
});

it('names a wrong argument', async () => {
  await expect(createTestHome().setState('door', 'on')).rejects.toThrow("entityId must be 'domain.name'");
  await expect(createTestHome().setState('a.b', true as never)).rejects.toThrow('a string or a number');
  expect(() => createTestHome({ state: {} } as never)).toThrow("unknown option 'state'");
});
