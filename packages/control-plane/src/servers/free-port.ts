import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { explain } from '../errors.js';

// Below the range that kernels hand out, so no outgoing connection takes a port while its server restarts.
const firstPort = 20_000;
const lastPort = 32_767;
const attempts = 5;

/** Calls `start` with a free port, and again with another if someone else bound it first. */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(await findFreePort());
    } catch (error) {
      if (attempt === attempts || !explain(error).includes('address already in use')) throw error;
    }
  }
}

function findFreePort(): Promise<number> {
  const port = randomInt(firstPort, lastPort + 1);
  return new Promise((resolve, reject) => {
    const server = createServer().once('error', reject);
    server.listen({ port, host: '127.0.0.1', exclusive: true }, () => server.close(() => resolve(port)));
  });
}
