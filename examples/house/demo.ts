// npm start
import { setTimeout as sleep } from 'node:timers/promises';
import logUpdate from 'log-update';
import { startHouse, type HouseOptions } from './house.js';
import { load, table } from './view.js';

const SECONDS = 5;
const live = process.stdout.isTTY;
const interrupt = new AbortController();
process.once('SIGINT', () => interrupt.abort());

/** Runs the house through one burst, and says what became of the alarm. */
async function round(title: string, options: HouseOptions): Promise<void> {
  if (interrupt.signal.aborted) return;
  console.log(`\n${title}`);
  const { bus, alarmDelays, stop } = await startHouse(options);
  const began = Date.now();
  const status = (): string => `${((Date.now() - began) / 1000).toFixed(0)} s  ${load(bus.stats())}`;
  const drawing = live
    ? setInterval(() => logUpdate(`${table(bus.stats())}\n${status()}`), 100)
    : setInterval(() => console.log(status()), 1000);

  await sleep(SECONDS * 1000, undefined, { signal: interrupt.signal }).catch(() => {});
  await stop();
  clearInterval(drawing);
  if (live) logUpdate.clear();

  console.log(table(bus.stats()));
  for (const ms of alarmDelays) console.log(`The smoke alarm called the phone after ${ms} ms.`);
}

console.log(
  `A simulated house runs three apps on 4 slots, twice for ${SECONDS} seconds.\n` +
    'Each time the mains sensor sends a burst of 200 readings, with a smoke alarm right behind it.\n' +
    'The archive (block) gets every reading, and the power meter (drop_newest) gives way.',
);
await round('1. The alarm waits its turn behind the burst.', {});
await round("2. The same, with one option added to the alarm's listener: reservedSlots: 1.", {
  reservedSlots: 1,
});
