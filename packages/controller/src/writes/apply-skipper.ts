import { isPartial, type CacheBarrier, type Cluster, type KindCache } from '@keelson/cache';
import {
  describeTarget,
  isSameVersion,
  type Backend,
  type Middleware,
  type WriteRequest,
} from '@keelson/client';
import { findMergeSchema, isApplied, type FieldManager } from '@keelson/fields';
import { clone, getField, type KindRef, type KubeObject, type StoredObject } from '@keelson/resource';
import type { AppliedBodies } from './applied-bodies.js';
import { conflictError } from './locked-patch.js';
import { hashIntent } from './request-body.js';
import type { WriteRecord } from './write-record.js';

interface SkipperOptions {
  caches: { cluster: Cluster; findCache(kind: KindRef<KubeObject>): KindCache | undefined };
  barrier: CacheBarrier | undefined;
  applied: AppliedBodies;
  record: WriteRecord;
}

/** Leaves out the applies of one reconcile that would change nothing. */
export class ApplySkipper implements Middleware {
  readonly #options: SkipperOptions;

  constructor(options: SkipperOptions) {
    this.#options = options;
  }

  write(next: Backend, request: WriteRequest): Promise<KubeObject> {
    const { caches, barrier } = this.#options;
    const { verb, subResource = '' } = request;
    const kindCache =
      verb === 'apply' && ['', 'status'].includes(subResource) && caches.findCache(request.resource);
    if (!kindCache || barrier?.isChecked(kindCache) === false) return next.write(request);
    return this.#apply(next, request, kindCache);
  }

  async #apply(next: Backend, request: WriteRequest, kindCache: KindCache): Promise<KubeObject> {
    const { caches, applied, record } = this.#options;
    const { cache, name: cluster } = caches.cluster;
    const { subResource = '', namespace, name = '', signal } = request;
    signal?.throwIfAborted();
    const cached = await kindCache.peek({ namespace, name }, signal);
    const body = request.body as KubeObject;
    const { uid, resourceVersion } = body.metadata;
    const isOtherObject = cached && uid !== undefined && uid !== cached.metadata.uid;
    if (isOtherObject && subResource) {
      throw conflictError(
        `Cannot apply ${describeTarget(request)}: the object was deleted, and another has its name. That one gets a reconcile of its own.`,
      );
    }
    if (request.dryRun) return next.write(request);

    const wouldConflict =
      isOtherObject ||
      (resourceVersion !== undefined && resourceVersion !== cached?.metadata.resourceVersion);
    const current = wouldConflict ? undefined : cached;
    const isOurs = ({ name, operation, subresource }: FieldManager): boolean =>
      name === request.fieldManager && operation === 'Apply' && subresource === subResource;
    const holdsBody = (object: StoredObject): boolean => {
      const manager = isPartial(kindCache.scope) ? undefined : cache.fieldManagers.get(object).find(isOurs);
      return manager !== undefined && isApplied(body, object, manager, findMergeSchema(kindCache.scope.kind));
    };
    if (current && holdsBody(current)) {
      record.add(request, cluster, 'skipped');
      return clone(current);
    }

    // The server rewrites some values, such as quantities. Then only the memory of the last apply can tell.
    const slot = `${request.fieldManager ?? ''}/${subResource}`;
    if (cached && current && applied.repeats(cached, slot, () => hashIntent(body))) {
      // A write resolves to the whole object, which a trimmed cache lacks.
      const whole = isPartial(kindCache.scope) ? await findLive(next, request) : clone(cached);
      if (isSameVersion(whole, cached)) {
        record.add(request, cluster, 'skipped');
        return whole;
      }
    }

    const response = (await next.write(request)) as StoredObject;
    const stored = await kindCache.peek({ namespace, name }, signal).catch(() => undefined);
    if (isSameVersion(stored, response) && !holdsBody(stored)) {
      const hasConditions = getField(getField(body, 'status'), 'conditions') !== undefined;
      applied.note(stored, slot, { digest: hashIntent(body), hasConditions });
    }
    return response;
  }
}

function findLive(
  next: Backend,
  { resource, namespace, name = '', signal }: WriteRequest,
): Promise<StoredObject | undefined> {
  return next.get({ resource, namespace, name, signal, live: true, optional: true });
}
