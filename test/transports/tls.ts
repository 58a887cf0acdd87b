import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { createServer } from 'node:tls';
import { it } from 'vitest';
import { readdress } from './proxy.js';
import { busOn, uniqueName, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

/** A key and a certificate for 127.0.0.1, in one PEM text. */
export const selfSigned = () =>
  execFileSync(
    'openssl',
    (
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=test ' +
      '-addext subjectAltName=IP:127.0.0.1 -keyout - -out -'
    ).split(' '),
    { encoding: 'utf8', stdio: 'pipe' },
  );

/** `trusting` gives the driver options that trust a certificate, and `doubting` those that only ask for TLS. */
export function tlsTest(server: Server, trusting: (ca: string) => object, doubting = {}) {
  it('passes TLS options to the driver, and checks the certificate', async (t) => {
    const pem = selfSigned();
    const url = new URL(server.url);
    const port = Number(url.port);
    const isKafka = url.protocol === 'kafka:';
    const sockets: Socket[] = [];
    const front = createServer({ key: pem, cert: pem }, (client) => {
      const upstream = connect(port, '127.0.0.1');
      for (const socket of [client, upstream]) sockets.push(socket.on('error', () => {}));
      client.pipe(upstream);
      (isKafka ? upstream.pipe(readdress(port, Number(url.port))) : upstream).pipe(client);
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    t.onTestFinished(() => {
      front.close();
      for (const socket of sockets) socket.destroy();
    });
    url.port = `${(front.address() as AddressInfo).port}`;
    const secure = isKafka ? url.href : url.href.replace(':', 's:');
    const name = uniqueName();

    const trusted = busOn(t, transportFor(secure, name, { group: name, driver: trusting(pem) }));
    await trusted.bus.start();
    await trusted.bus.publish('secret', 1);
    await trusted.acknowledged(1);

    const wary = busOn(t, transportFor(secure, name, { driver: doubting }));
    await wary.bus.publish('secret', 2, { background: true });
    await until(() => wary.warnings.length > 0);
    t.expect(wary.warnings[0]!.message).toMatch(/self.signed certificate|certificate verify failed/);
  });
}
