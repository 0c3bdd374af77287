import type { KubeObject, ObjectMeta } from '@keelson/resource';
import { ApiError, isConflict, isFieldManagerConflict, isNotFound } from '@keelson/transport';
import type { Backend, Middleware, WriteRequest } from '../../backend.js';
import { buildReplacedError, isFailedJsonPatch, isFailedScaleApply, isUidMismatch } from './errors.js';
import { hasResourceVersion, ignoresUid, withPrecondition, withUidTest } from './preconditions.js';
import { WrittenVersions } from './written-versions.js';

/** How often a write is sent with a resourceVersion that the caller did not ask for. */
const lockedAttempts = 4;

/**
 * Keeps a write through the copy of a deleted object from changing a successor of the same name.
 * A patch has no `preconditions` as a delete has, so this adds one to the body. It is the last step
 * before the server, so the cache and the dropped-fields guard see only what the caller wrote.
 */
export class SuccessorGuard implements Middleware {
  readonly #written = new WrittenVersions();

  async write(next: Backend, request: WriteRequest): Promise<KubeObject> {
    const response = await this.#send(next, request);
    if (!request.dryRun && request.resource.subResources.size > 0) this.#written.record(response);
    return response;
  }

  #send(next: Backend, request: WriteRequest): Promise<KubeObject> {
    const { verb, uid, body, subResource } = request;
    // The update of a subresource may send a body, such as a Scale, that lacks the parent's uid.
    const isAtRisk = verb === 'patch' || verb === 'apply' || (verb === 'update' && subResource !== undefined);
    if (!uid || !isAtRisk || hasResourceVersion(body)) return next.write(request);
    if (Array.isArray(body)) return this.#sendJsonPatch(next, request, uid);
    if (verb !== 'update' && ignoresUid(request)) return this.#sendLocked(next, request, uid);
    return this.#sendWithUid(next, request, uid);
  }

  async #sendWithUid(next: Backend, request: WriteRequest, uid: string): Promise<KubeObject> {
    try {
      return await next.write(withPrecondition(request, 'uid', uid));
    } catch (error) {
      // A body that names a uid of its own was refused for that one, which says nothing of the copy.
      const sentUid = (request.body as Partial<KubeObject>).metadata?.uid ?? uid;
      throw sentUid === uid && isUidMismatch(error) ? buildReplacedError(request) : error;
    }
  }

  async #sendJsonPatch(next: Backend, request: WriteRequest, uid: string): Promise<KubeObject> {
    try {
      return await next.write(withUidTest(request, uid));
    } catch (error) {
      if (!isFailedJsonPatch(error)) throw error;
      // The 422 does not say whether the test of the uid failed or one of the caller's operations.
      const stored = await this.#readMetadata(next, { ...request, body: [] }).catch(() => undefined);
      throw stored && stored.uid !== uid ? buildReplacedError(request) : error;
    }
  }

  /**
   * Where the server ignores the uid, a resourceVersion of the same object stands in for it. The caller
   * asked for no lock, so a conflict is retried at the current version for as long as the uid is the same.
   */
  async #sendLocked(next: Backend, request: WriteRequest, uid: string): Promise<KubeObject> {
    let version = this.#written.findNewest(uid, request.resourceVersion);
    version ??= await this.#readVersion(next, request);
    for (let attempt = 0; version && attempt < lockedAttempts; attempt++) {
      try {
        return await next.write(withPrecondition(request, 'resourceVersion', version));
      } catch (error) {
        const isStale = isConflict(error) && !isFieldManagerConflict(error);
        if (!isStale && !isFailedScaleApply(error, request)) throw error;
        const current = await this.#readVersion(next, request);
        if (!isStale && current === version) throw error;
        version = current;
      }
    }
    // A busy writer can win every race. The uid was right a moment ago, so the write goes without a lock.
    const response = await next.write(request);
    if (response.metadata.uid !== uid) throw buildReplacedError(request, { written: !request.dryRun });
    return response;
  }

  /** Throws if the name has passed to another object. */
  async #readVersion(next: Backend, request: WriteRequest): Promise<string | undefined> {
    const { uid, resourceVersion } = await this.#readMetadata(next, request);
    if (uid !== request.uid) throw buildReplacedError(request);
    return resourceVersion;
  }

  /** An account that may patch but not get learns the stored uid and version from a dry run of `request`. */
  async #readMetadata(next: Backend, request: WriteRequest): Promise<ObjectMeta> {
    const { resource, namespace, name = '', subResource, signal } = request;
    try {
      const stored = await next.get({ resource, namespace, name, subResource, signal, flow: request.flow });
      if (stored) return stored.metadata;
    } catch (error) {
      if (!(error instanceof ApiError) || isNotFound(error)) throw error;
    }
    return (await next.write({ ...request, dryRun: true })).metadata;
  }
}
