import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { CloudBucket } from '../src/cloud.js';

/** A cloud on loopback. It can throttle, and its create is not idempotent. */
export class LoopbackCloud {
  url = '';
  token = 'first';
  buckets: CloudBucket[] = [];
  /** This many of the next requests get a 429. */
  throttled = 0;
  /** This many of the next creates are stored, and then lose their answer. */
  lostCreates = 0;
  /** When each request came. */
  times: number[] = [];

  readonly #server = createServer((request, response) => {
    void text(request).then((body) => {
      const { pathname, searchParams } = new URL(request.url!, this.url);
      const id = pathname.split('/')[2];
      const given = JSON.parse(body || '{}') as CloudBucket;
      this.times.push(performance.now());
      if (request.headers.authorization !== `Bearer ${this.token}`) return response.writeHead(401).end();
      if (this.throttled-- > 0) return response.writeHead(429, { 'retry-after': '1' }).end();
      switch (request.method) {
        case 'POST':
          this.buckets.push({ ...given, id: randomUUID() });
          return this.lostCreates-- > 0
            ? response.destroy()
            : response.end(JSON.stringify(this.buckets.at(-1)));
        case 'PATCH':
          Object.assign(this.buckets.find((each) => each.id === id) ?? {}, given);
          return response.end('{}');
        case 'DELETE':
          this.buckets = this.buckets.filter((each) => each.id !== id);
          return response.end('{}');
        default:
          return response.end(
            JSON.stringify(this.buckets.filter(({ tag }) => tag === searchParams.get('tag'))),
          );
      }
    });
  });

  async start(): Promise<void> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  reset(): void {
    Object.assign(this, { token: 'first', buckets: [], throttled: 0, lostCreates: 0, times: [] });
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }
}
