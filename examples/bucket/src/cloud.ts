import { RetryError } from 'keelson';

export interface Settings {
  versioning: boolean;
  quotaBytes: number | null;
}

export interface CloudBucket extends Settings {
  id: string;
  /** Free text, by which buckets can be listed. */
  tag: string;
}

/** A client of the cloud, for one account. */
export class Cloud {
  constructor(
    readonly url: string,
    readonly token: string,
    readonly signal: AbortSignal,
  ) {}

  /** Oldest first. */
  list(tag: string): Promise<CloudBucket[]> {
    return this.#call('GET', `?tag=${encodeURIComponent(tag)}`) as Promise<CloudBucket[]>;
  }

  /** Each call makes another bucket. */
  create(tag: string, settings: Settings): Promise<CloudBucket> {
    return this.#call('POST', '', { tag, ...settings }) as Promise<CloudBucket>;
  }

  async update(id: string, settings: Settings): Promise<void> {
    await this.#call('PATCH', `/${encodeURIComponent(id)}`, settings);
  }

  async delete(id: string): Promise<void> {
    await this.#call('DELETE', `/${encodeURIComponent(id)}`);
  }

  async #call(method: string, path: string, body?: object): Promise<unknown> {
    const headers = { authorization: `Bearer ${this.token}` };
    const init = { method, headers, body: JSON.stringify(body), signal: this.signal };
    const response = await fetch(`${this.url}/buckets${path}`, init);
    const text = await response.text();
    if (response.ok) return JSON.parse(text);
    const message = `The cloud answered ${response.status} to ${method} /buckets${path}`;
    if (response.status !== 429) throw new Error(message);
    throw new RetryError(message, { after: Number(response.headers.get('retry-after')) * 1000 });
  }
}
