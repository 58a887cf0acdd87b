/** Keeps a copy of the page and its files, which the service worker serves when there is no network. */
export async function keepPageForOffline(): Promise<void> {
  const files = (performance.getEntriesByType('resource') as PerformanceResourceTiming[])
    .filter(({ initiatorType }) => initiatorType !== 'fetch')
    .map(({ name }) => name);
  await (await caches.open('page')).addAll([...new Set([location.href, ...files])]);
  await navigator.serviceWorker.register('/service-worker.js');
}
