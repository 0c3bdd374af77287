import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { text } from 'node:stream/consumers';
import type { ControlPlane } from '@keelson/control-plane';

/** Requests for Widgets and their dependents, refused ones included. */
export interface Requests {
  writes: number;
  /** Gets and lists. */
  reads: number;
}

/** The API server's own count since it started. */
export async function countRequests(plane: ControlPlane): Promise<Requests> {
  const counts = { writes: 0, reads: 0 };
  const metrics = await getText(plane, '/metrics');
  for (const [, labels = '', value] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
    if (!/\bresource="(widgets|configmaps|deployments|services)"/.test(labels)) continue;
    if (/\bverb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(labels)) counts.writes += Number(value);
    if (/\bverb="(GET|LIST)"/.test(labels)) counts.reads += Number(value);
  }
  // The harness has written and listed by now, so a zero means that the metric changed its shape.
  if (counts.writes > 0 && counts.reads > 0) return counts;
  throw new Error("The server's apiserver_request_total shows no writes or no reads. Update this parser.");
}

export async function getText({ url, ca, token }: ControlPlane, path: string): Promise<string> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url + path, { ca, headers: { authorization: `Bearer ${token}` } }, resolve).on('error', reject);
  });
  const body = await text(response);
  if (response.statusCode === 200) return body;
  throw new Error(`The API server answered ${String(response.statusCode)} to GET ${path}: ${body}`);
}
