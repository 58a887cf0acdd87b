import { describe, expect, it } from 'vitest';
import { openChromiumProfile, withChromium } from '../support/browser.js';
import { serveExample, syncsOfflineNotes } from './example.js';
import { openPausedPage } from './paused-page.js';

describe.runIf(withChromium)('the example app', () => {
  const example = serveExample();

  async function openApp() {
    const { page, shows } = await openPausedPage();
    await page.goto(example.url);
    await shows('Nothing typed yet.');
    const rivers = () => page.getByRole('listitem').allInnerTexts();
    return { page, shows, rivers, river: page.getByLabel('River'), draft: page.getByLabel('Draft') };
  }

  it('shows no rivers of an earlier query, under a new one or an empty box', async () => {
    const { page, shows, rivers, river } = await openApp();
    await river.fill('d');
    await page.clock.runFor(500);
    for (const text of ['', 'm', 'me', 'mek', 'meko', 'mekon', 'mekong']) {
      await river.fill(text);
      await page.clock.runFor(150);
      await shows(text ? 'Searching…' : 'Nothing typed yet.');
      expect(await rivers()).toEqual([]);
    }
    await page.clock.runFor(1100);
    await shows('1 found.');
    expect(await rivers()).toEqual(['Mekong']);

    await river.fill('x');
    await page.clock.runFor(1200);
    await shows('No river begins like that.');
  });

  it('saves the last edit, and says so only then', async () => {
    const { page, shows, draft } = await openApp();
    await draft.pressSequentially('flow');
    await page.clock.runFor(2100);
    await shows('On the server: “f”');
    await shows('Saving…');
    await page.clock.runFor(2000);
    await shows('On the server: “flow”');
    await shows('Saved.');
    await shows('Edits overtaken: 2');
  });

  it('announces failures', async () => {
    const { page, shows, river, draft } = await openApp();
    await page.getByLabel('Make the server fail').check({ force: true });
    await river.fill('d');
    await draft.fill('a');
    await page.clock.runFor(2100);
    await shows('Not saved. Edit it to try again.');
    expect(await page.getByRole('status').first().innerText()).toContain('The search failed.');

    await page.getByLabel('Make the server fail').uncheck({ force: true });
    await river.press('Enter');
    await page.clock.runFor(1200);
    await shows('2 found.');
  });

  it('gets each edit of each note to the server in order, through a reload and a closed tab', () =>
    syncsOfflineNotes(example, async () => {
      const profile = await openChromiumProfile();
      return { newPage: () => profile.newPage(), setOffline: (offline) => profile.setOffline(offline) };
    }));

  it('drops ticks only while both slots are taken', async () => {
    const { page, shows, river, draft } = await openApp();
    const figure = async (label: string) => Number((await page.getByText(label).innerText()).split(': ')[1]);
    await river.fill('d');
    await page.clock.runFor(400);
    await shows('Slots in use: 1 of 2');
    await shows('Ticks dropped: 0');

    await draft.fill('a');
    await page.clock.runFor(600);
    await shows('Slots in use: 2 of 2');
    expect(await figure('Ticks dropped')).toBeGreaterThan(3);
    const stalled = await figure('tick handled');

    await page.clock.runFor(2000);
    await shows('Slots in use: 0 of 2');
    await expect.poll(() => figure('tick handled'), { timeout: 30_000 }).toBeGreaterThan(stalled + 100);
  });
});
