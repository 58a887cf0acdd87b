import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { freePort } from './servers/process.js';

/** Passes Kafka's frames on whole, each after `edit` has seen it. */
function eachFrame(edit: (frame: Buffer) => void) {
  let rest = Buffer.alloc(0);
  return new Transform({
    transform(chunk, _encoding, done) {
      rest = Buffer.concat([rest, chunk]);
      while (rest.length >= 4 && rest.length >= 4 + rest.readInt32BE()) {
        const frame = rest.subarray(0, 4 + rest.readInt32BE());
        rest = rest.subarray(frame.length);
        edit(frame);
        this.push(frame);
      }
      done();
    },
  });
}

/** A Kafka broker tells clients its own address. This puts the proxy's port in its place. */
export function readdress(from: number, to: number, edit?: (frame: Buffer) => void) {
  const [was, now] = [from, to].map((port) => {
    const bytes = Buffer.from('127.0.0.1....');
    bytes.writeInt32BE(port, 9);
    return bytes;
  });
  return eachFrame((frame) => {
    for (let at; (at = frame.indexOf(was!)) >= 0;) now!.copy(frame, at);
    edit?.(frame);
  });
}

type EditReply = (reply: Buffer, request: { api: number; size: number }) => unknown;

/** Stands between clients and one of the tests' own servers, so that the network can fail. */
export async function startProxy(target: string, editKafkaReply?: EditReply) {
  const url = new URL(target);
  const targetPort = Number(url.port);
  const port = await freePort();
  const sockets = new Set<Socket>();
  let down = false;

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    if (down) return void client.destroy();
    const upstream = connect({ port: targetPort, host: '127.0.0.1', allowHalfOpen: true, noDelay: true });
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on('error', () => [client, upstream].forEach((end) => end.destroy()));
      socket.on('close', () => sockets.delete(socket));
    }
    if (url.protocol !== 'kafka:') return void client.pipe(upstream).pipe(client);
    // Replies come in the order of the requests.
    const requests: Parameters<EditReply>[1][] = [];
    client
      .pipe(eachFrame((frame) => requests.push({ api: frame.readInt16BE(4), size: frame.length })))
      .pipe(upstream)
      .pipe(readdress(targetPort, port, (reply) => editKafkaReply?.(reply, requests.shift()!)))
      .pipe(client);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  url.port = `${port}`;

  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    url: url.href,
    /** Breaks every connection. New ones succeed. */
    cut,
    /** Breaks every connection, and each new one until `restore`. */
    fail() {
      down = true;
      cut();
    },
    /** Breaks each new connection until `restore`, and leaves the open ones alone. */
    refuse: () => void (down = true),
    restore: () => void (down = false),
    /** The open connections stay open, and carry nothing more. */
    silence: () => sockets.forEach((socket) => socket.unpipe().pause()),
    async stop() {
      cut();
      await once(server.close(), 'close');
    },
  };
}
