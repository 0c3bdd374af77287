import type { KubeObject, ObjectMeta } from '@keelson/resource';
import { ApiError, isConflict, isFieldManagerConflict, isNotFound } from '../errors.js';
import type { ApiServer } from '../server/api-server.js';
import type { WriteRequest } from '../server/backend.js';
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
export class SuccessorGuard {
  readonly #server: ApiServer;
  readonly #written = new WrittenVersions();

  constructor(server: ApiServer) {
    this.#server = server;
  }

  async write(request: WriteRequest, onCreated?: () => void): Promise<KubeObject> {
    const response = await this.#send(request, onCreated);
    if (!request.dryRun && request.resource.subResources.size > 0) this.#written.record(response);
    return response;
  }

  async #send(request: WriteRequest, onCreated: (() => void) | undefined): Promise<KubeObject> {
    const { verb, uid, body, subResource } = request;
    // The update of a subresource may send a body, such as a Scale, that lacks the parent's uid.
    const isAtRisk = verb === 'patch' || verb === 'apply' || (verb === 'update' && subResource !== undefined);
    if (!uid || !isAtRisk || hasResourceVersion(body)) return this.#server.write(request, onCreated);
    if (Array.isArray(body)) return this.#sendJsonPatch(request, uid);
    if (verb !== 'update' && ignoresUid(request)) return this.#sendLocked(request, uid);
    try {
      return await this.#server.write(withPrecondition(request, 'uid', uid), onCreated);
    } catch (error) {
      // A body that names a uid of its own was refused for that one, which says nothing of the copy.
      const sentUid = (body as Partial<KubeObject>).metadata?.uid ?? uid;
      throw sentUid === uid && isUidMismatch(error) ? buildReplacedError(request) : error;
    }
  }

  async #sendJsonPatch(request: WriteRequest, uid: string): Promise<KubeObject> {
    try {
      return await this.#server.write(withUidTest(request, uid));
    } catch (error) {
      if (!isFailedJsonPatch(error)) throw error;
      // The 422 does not say whether the test of the uid failed or one of the caller's operations.
      const stored = await this.#readMetadata({ ...request, body: [] }).catch(() => undefined);
      throw stored && stored.uid !== uid ? buildReplacedError(request) : error;
    }
  }

  /**
   * Where the server ignores the uid, a resourceVersion of the same object stands in for it. The caller
   * asked for no lock, so a conflict is retried at the current version for as long as the uid is the same.
   */
  async #sendLocked(request: WriteRequest, uid: string): Promise<KubeObject> {
    let version = this.#written.findNewest(uid, request.resourceVersion);
    version ??= await this.#readVersion(request);
    for (let attempt = 0; version && attempt < lockedAttempts; attempt++) {
      try {
        return await this.#server.write(withPrecondition(request, 'resourceVersion', version));
      } catch (error) {
        const isStale = isConflict(error) && !isFieldManagerConflict(error);
        if (!isStale && !isFailedScaleApply(error, request)) throw error;
        const current = await this.#readVersion(request);
        if (!isStale && current === version) throw error;
        version = current;
      }
    }
    // A busy writer can win every race. The uid was right a moment ago, so the write goes without a lock.
    const response = await this.#server.write(request);
    if (response.metadata.uid !== uid) throw buildReplacedError(request, { written: !request.dryRun });
    return response;
  }

  /** Throws if the name has passed to another object. */
  async #readVersion(request: WriteRequest): Promise<string | undefined> {
    const { uid, resourceVersion } = await this.#readMetadata(request);
    if (uid !== request.uid) throw buildReplacedError(request);
    return resourceVersion;
  }

  /** An account that may patch but not get learns the stored uid and version from a dry run of `request`. */
  async #readMetadata(request: WriteRequest): Promise<ObjectMeta> {
    const { resource, namespace, name = '', subResource, signal } = request;
    try {
      const stored = await this.#server.get({ resource, namespace, name, subResource, signal });
      if (stored) return stored.metadata;
    } catch (error) {
      if (!(error instanceof ApiError) || isNotFound(error)) throw error;
    }
    return (await this.#server.write({ ...request, dryRun: true })).metadata;
  }
}
