import { createBus } from 'headgate';
import { indexedDbTransport, online$ } from 'headgate/browser';
import { lastValueFrom, toArray } from 'rxjs';
import { expect, it } from 'vitest';

it('counts a server as online', async () => {
  expect(await lastValueFrom(online$.pipe(toArray()))).toEqual([true]);
});

it('lets a server make a queue, and refuses its use at once', async () => {
  const bus = createBus({ transport: indexedDbTransport(), onWarning() {} });
  await expect(bus.publish('a', 1)).rejects.toThrow('it needs IndexedDB and Web Locks');
  await bus.shutdown();
  expect(() => indexedDbTransport({ name: '' })).toThrow('indexedDbTransport: name must be');
});
