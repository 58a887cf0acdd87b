import { memoryTransport } from 'headgate/memory';
import { describe, expect, onTestFinished } from 'vitest';
import { tablesOn, useServer, withPostgres } from '../postgres/support.js';
import { browserTest as test, served, textOf, visit } from './page-rig.js';

describe.runIf(withPostgres)('over PostgreSQL', () => {
  const server = useServer();

  test("the outbox's lag rises and falls, and its dead letters are listed apart from the broker's", async () => {
    const { pool, outbox, addNumbers } = await tablesOn(server.url);
    const transport = memoryTransport({ maxEventBytes: 1000 });
    const { bus, url, close } = await served({ outbox }, undefined, { transport, onWarning() {} });
    onTestFinished(() => bus.shutdown().then(close));
    await addNumbers(9);
    for (let index = 0; index < 21; index++) await outbox.add(pool, `large.${index}`, 'SECRET'.repeat(500));

    const { page, card, tile } = await visit(url);
    await textOf(tile('In the outbox')).toBe('30');
    expect(await (await fetch(`${url}/metrics`)).text()).toContain('\nheadgate_outbox_waiting 30\n');
    onTestFinished(outbox.relay(bus).stop);
    await textOf(tile('In the outbox')).toBe('0');
    await textOf(tile('Outbox dead letters')).toBe('21 Given up');

    await page.getByRole('link', { name: 'Broker' }).click();
    const letters = card('Outbox dead letters');
    await letters.getByRole('button', { name: 'Next' }).click();
    await textOf(letters.getByRole('listitem')).toMatch(/^[^|]*maxEventBytes[^|]* ago large\.\d+$/);
    await textOf(card('Dead letters').locator('.empty')).toBe('None');
    await letters.locator('summary').click();
    expect(await letters.innerText()).not.toContain('SECRET');
    const call = await letters.locator('details .command pre').innerText();
    const [, id] = /^await outbox\.deadLetters\.replay\(\{ ids: \["(.+)"\] \}\)$/.exec(call)!;
    expect(await outbox.deadLetters.count({ ids: [id!] })).toBe(1);
  });
});
