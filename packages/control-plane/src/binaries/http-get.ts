import type { Response } from 'undici';

/** Resolves only to a successful response. */
export type HttpGet = (url: string) => Promise<Response>;

/** Lends `use` a way to download that honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, which Node's own `fetch` ignores. */
export async function withHttpGet(
  env: NodeJS.ProcessEnv,
  use: (get: HttpGet) => Promise<void>,
): Promise<void> {
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  // As in curl and Go, the scheme may be left out.
  const readProxy = (name: string): string => read(name).replace(/^(?!$|.*:\/\/)/, 'http://');
  const [httpProxy, httpsProxy] = [readProxy('HTTP_PROXY'), readProxy('HTTPS_PROXY')];
  const dispatcher = new EnvHttpProxyAgent({ httpProxy, httpsProxy, noProxy: read('NO_PROXY') });
  const advice = httpProxy || httpsProxy ? ' (check HTTPS_PROXY and NO_PROXY)' : '';
  try {
    await use(async (url) => {
      const response = await fetch(url, { dispatcher }).catch((cause: unknown) => {
        throw new Error(`could not reach ${url}${advice}`, { cause });
      });
      if (response.ok) return response;
      throw new Error(`${url} answered ${response.status}`);
    });
  } finally {
    await dispatcher.destroy();
  }
}
