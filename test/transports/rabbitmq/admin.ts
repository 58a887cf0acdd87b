import { connect, type ConfirmChannel } from 'amqplib';
import type { Server } from '../support.js';

/** Works on the broker with the driver alone, as an operator or another program would. */
export async function admin<T>(server: Server, work: (channel: ConfirmChannel) => Promise<T>) {
  const socket = await connect(server.url, { noDelay: true });
  try {
    // The call that caused the error rejects with it.
    return await work((await socket.createConfirmChannel()).on('error', () => {}));
  } finally {
    await socket.close();
  }
}
