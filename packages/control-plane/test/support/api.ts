import type { IncomingMessage } from 'node:http';
import { request, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';

export const configMaps = '/api/v1/namespaces/default/configmaps';

interface Body {
  metadata: { name: string; resourceVersion: string };
  code?: number;
  reason?: string;
  message?: string;
  details?: object;
  status?: { token?: string; userInfo?: { username: string; groups: string[] } };
}

export interface Watch {
  events: { type: string; object: Body }[];
  names: string[];
  state: 'open' | 'ended' | 'broken';
  close: () => void;
}

/** The least of a Kubernetes client that these tests need. */
export class Api {
  readonly #url: string;
  readonly #options: RequestOptions;

  constructor(url: string, { token, ...options }: RequestOptions & { token?: string }) {
    this.#url = url;
    const headers = {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    this.#options = { agent: false, headers, ...options };
  }

  async send(method: string, path: string, body?: object, options?: RequestOptions) {
    const response = await this.#open(path, { method, ...options }, body);
    const raw = await text(response);
    const { statusCode: code, headersDistinct: headers } = response;
    return { code, headers, raw, body: JSON.parse(raw || '{}') as Body };
  }

  get(path: string) {
    return this.send('GET', path);
  }

  createConfigMap(name: string, data?: object) {
    return this.send('POST', configMaps, { metadata: { name }, data });
  }

  async hasConfigMap(name: string): Promise<boolean> {
    return (await this.get(`${configMaps}/${name}`)).code === 200;
  }

  /** Watches from now on. */
  async watch(path = configMaps, query = ''): Promise<Watch> {
    const { resourceVersion } = (await this.get(path)).body.metadata;
    const response = await this.#open(`${path}?watch=true&resourceVersion=${resourceVersion}${query}`, {});
    const watch: Watch = { events: [], names: [], state: 'open', close: () => response.destroy() };
    let unfinished = '';
    response.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = (unfinished + chunk).split('\n');
      unfinished = lines.pop()!;
      watch.events.push(...lines.map((line) => JSON.parse(line) as Watch['events'][number]));
      watch.names = watch.events.map((event) => event.object.metadata.name);
    });
    response.on('close', () => (watch.state = response.complete ? 'ended' : 'broken'));
    return watch;
  }

  #open(path: string, options: RequestOptions, body?: object): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const outgoing = request(this.#url + path, { ...this.#options, ...options }, resolve);
      outgoing.on('error', reject).end(body && JSON.stringify(body));
    });
  }
}
