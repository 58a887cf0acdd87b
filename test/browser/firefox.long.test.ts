import { describe, it } from 'vitest';
import { bundleCoreTests, expectAllPassed } from '../support/core-bundle.js';
import { openFirefoxProfile, withFirefox } from '../support/firefox.js';
import { bridgeCases } from './bridge-cases.js';
import { serveExample, syncsOfflineNotes } from './example.js';
import { indexedDbCases, conformanceCases } from './indexed-db-cases.js';
import { openSite, run, worker } from './site.js';

describe.runIf(withFirefox)('in Firefox', { timeout: 600_000 }, () => {
  describe('the tests of the core, and the no-deadlock property,', () => {
    const openTab = async () => (await openSite(openFirefoxProfile, await bundleCoreTests())).openTab();

    it('pass on a page', async () => {
      expectAllPassed(await run(await openTab(), 'return runCoreTests()'));
    });

    it('pass in a Web Worker', async () => {
      const report = await run(
        await openTab(),
        `const tests = ${worker('runCoreTests().then((report) => postMessage(report))')};
        return new Promise((resolve, reject) => {
          tests.onmessage = ({ data }) => resolve(data);
          tests.onerror = ({ message }) => reject(new Error(message));
        });`,
      );
      expectAllPassed(report);
    });
  });

  describe('bridge', () => bridgeCases(openFirefoxProfile));
  describe('indexedDbTransport', () => indexedDbCases(openFirefoxProfile));
  describe('indexedDbTransport: conformance', () => conformanceCases(openFirefoxProfile));

  describe('the example app', () => {
    const example = serveExample();

    it('gets each edit of each note to the server in order, through a reload and a closed tab', () =>
      syncsOfflineNotes(example, async () => {
        const profile = await openFirefoxProfile();
        return {
          newPage: () => profile.newPage(),
          setOffline: async (offline) => {
            for (const tab of await profile.pages()) await tab.setOfflineMode(offline);
          },
        };
      }));
  });
});
