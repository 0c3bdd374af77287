import type { Signal } from '@keelson/timing';
import { ApiError, isNotFound } from '../errors.js';
import type { HttpRequest } from '../http/request.js';
import type { Transport } from '../http/transport.js';
import { kindNotFound, type Discovery } from './discovery.js';
import { explain, subResourceNotFound } from './explain.js';
import { describeTarget, buildPath, type Target } from './target.js';

export const metadataOnlyObject = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const metadataOnlyList = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** A change to a CRD reaches discovery and the endpoints some tens of milliseconds apart, in either order. */
const settlingDelays = [50, 200];

export type Call = Omit<HttpRequest, 'path' | 'action'>;

/** Sends a request to a target, and works out what a refusal means. */
export class Endpoints {
  readonly #transport: Transport;
  readonly #discovery: Discovery;

  constructor(transport: Transport, discovery: Discovery) {
    this.#transport = transport;
    this.#discovery = discovery;
  }

  async call<T>(
    verb: string,
    target: Target,
    call: Call,
    send: (request: HttpRequest) => Promise<T>,
  ): Promise<T> {
    // A create names its object in the body, not in the path.
    const path = buildPath(
      verb === 'create' && !target.subResource ? { ...target, name: undefined } : target,
    );
    const route = target.resource.plural + (target.subResource ? `/${target.subResource}` : '');
    const request = { path, route, action: `${verb} ${describeTarget(target)}`, ...call };
    for (let attempt = 0; ; attempt++) {
      try {
        return await send(request);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        if (error.code !== 404) throw explain(error, verb, target);
        const verdict = await this.#judgeNotFound(error, verb, target, call.signal);
        const delay = settlingDelays[attempt];
        if (verdict.isCertain || delay === undefined) throw verdict.error;
        await this.#transport.pause(delay, call.signal);
      }
    }
  }

  /** The server gives one 404 for a missing object and a missing subresource. */
  async #judgeNotFound(
    error: ApiError,
    verb: string,
    target: Target,
    signal: Signal | undefined,
  ): Promise<{ error: ApiError; isCertain: boolean }> {
    const namesAnObject = Boolean(error.status.details?.name);
    if (!target.subResource && namesAnObject) return { error, isCertain: true };

    const resource = await this.#discovery.refresh(target.resource, signal);
    if (target.subResource && !resource.subResources.has(target.subResource)) {
      return { error: subResourceNotFound(verb, { ...target, resource }, error.status), isCertain: true };
    }
    if (!error.reason) return { error: kindNotFound(resource), isCertain: false };
    if (!target.subResource || !(await this.#exists(target, signal))) return { error, isCertain: true };
    // Such as the log of a pod whose node is gone. Without a reason, isNotFound is false.
    const message = `${error.message}. The ${resource.kind} itself exists: it is something else that is missing.`;
    return { error: new ApiError(message, { ...error.status, reason: '' }), isCertain: false };
  }

  async #exists(target: Target, signal: Signal | undefined): Promise<boolean> {
    const parent = { ...target, subResource: undefined };
    const action = `get ${describeTarget(parent)}`;
    try {
      await this.#transport.json({
        method: 'GET',
        path: buildPath(parent),
        accept: metadataOnlyObject,
        action,
        signal,
      });
      return true;
    } catch (error) {
      // An account may have rights on the subresource alone. Then the server's own word stands.
      if (isNotFound(error) || (error instanceof ApiError && error.code === 403)) return false;
      throw error;
    }
  }
}
