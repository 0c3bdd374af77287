import { get, type RequestOptions } from 'node:https';

/** Whether `url` answers 200. The certificate check keeps a stranger on the same port from passing. */
export function answersOk(url: string, options: RequestOptions): Promise<boolean> {
  return new Promise((resolve) => {
    const request = get(url, { ...options, agent: false, timeout: 2000 }, (response) => {
      response.resume();
      resolve(response.statusCode === 200);
    });
    request.on('timeout', () => request.destroy());
    request.on('error', () => resolve(false));
  });
}
