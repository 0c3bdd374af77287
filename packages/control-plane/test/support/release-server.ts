import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { create } from 'tar';
import { stringify } from 'yaml';
import { platform } from '../../src/binaries/binaries.js';
import { writeFakeBinaries } from './scratch.js';

/** A loopback stand-in for the envtest releases. */
export class ReleaseServer {
  behaviour: 'honest' | 'tampered' | 'broken' | 'stuck' = 'honest';
  downloads = 0;
  readonly #files = new Map<string, Buffer>();
  readonly #server = createServer(({ url = '' }, response) => {
    const file = this.#files.get(url);
    if (!file) return void response.writeHead(404).end();
    if (url.endsWith('.yaml')) return void response.end(file);
    this.downloads++;
    if (this.behaviour === 'honest') return void response.end(file);
    if (this.behaviour === 'tampered') return void response.end(Buffer.concat([file, Buffer.alloc(1)]));
    response.writeHead(200, { 'content-length': file.length });
    response.write(file.subarray(0, 50), () => this.behaviour === 'broken' && response.destroy());
  });

  /** Returns the URL of the index. */
  async start(directory: string, versions: string[]): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    const releases: Record<string, object> = {};
    for (const version of versions) {
      writeFakeBinaries(join(directory, 'controller-tools/envtest'), version);
      const archive = await create({ cwd: directory, gzip: true }, ['controller-tools']).concat();
      const name = `envtest-v${version}-${platform}.tar.gz`;
      const hash = createHash('sha512').update(archive).digest('hex');
      this.#files.set(`/${name}`, archive);
      releases[`v${version}`] = { [name]: { hash, selfLink: `${url}/${name}` } };
    }
    this.#files.set('/index.yaml', Buffer.from(stringify({ releases })));
    return `${url}/index.yaml`;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }
}
