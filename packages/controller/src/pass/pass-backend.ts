import { hash } from 'node:crypto';
import { isPartial, isSameVersion } from '@keelson/cache';
import {
  describeTarget,
  type Backend,
  type GetRequest,
  type ListRequest,
  type WriteRequest,
} from '@keelson/client';
import { clone, getField, type KubeObject, type StoredObject } from '@keelson/resource';
import { setsPath } from '../echoes.js';
import { describeRecreation, describeRepair, type Change, type FightDetector } from '../fight-detector.js';
import { conflictError, versionOfNoObject } from '../locked-patch.js';
import type { PassNotes } from '../inspection/pass-notes.js';
import type { CacheView } from '../mandate.js';

/** One write of a pass. */
export interface WriteRecord {
  request: WriteRequest;
  /** Whether it was answered from the cache, as it could change nothing. */
  skipped: boolean;
  /** The version that the server answered with. */
  version: string | undefined;
}

interface LastApply {
  digest: string;
  hasConditions: boolean;
}

/**
 * The applies whose result is a cached object, by field manager and subresource. The cache keeps one
 * object for each uid and version, so a record ends by itself when anyone changes or deletes it.
 */
export class AppliedBodies extends WeakMap<StoredObject, Map<string, LastApply>> {
  repeats(cached: StoredObject, slot: string, digest: string): boolean {
    return this.get(cached)?.get(slot)?.digest === digest;
  }

  note(stored: StoredObject, slot: string, apply: LastApply): void {
    this.set(stored, (this.get(stored) ?? new Map<string, LastApply>()).set(slot, apply));
  }

  /** Keeps the records across a write of ours that changed only conditions. */
  carry(from: StoredObject, to: StoredObject): void {
    const kept = [...(this.get(from) ?? [])].filter(([, { hasConditions }]) => !hasConditions);
    if (kept.length > 0) this.set(to, new Map(kept));
  }
}

export function hashJson(body: unknown): string {
  return hash('sha256', JSON.stringify(body), 'base64');
}

/** Records a pass's writes, and leaves out the applies that would repeat the last one. */
export class PassBackend implements Backend {
  readonly writes: WriteRecord[] = [];
  readonly #cache: CacheView;
  readonly #applied: AppliedBodies;
  readonly #notes: PassNotes | undefined;

  readonly #fights: FightDetector;
  readonly #onChange: (change: Change) => void;

  constructor(
    { cache, applied, fights }: { cache: CacheView; applied: AppliedBodies; fights: FightDetector },
    notes: PassNotes | undefined,
    onChange: (change: Change) => void,
  ) {
    this.#notes = notes;
    this.#cache = cache;
    this.#applied = applied;
    this.#fights = fights;
    this.#onChange = onChange;
  }

  get(request: GetRequest): Promise<StoredObject | undefined> {
    return this.#cache.backend.get(request);
  }

  list(request: ListRequest): Promise<StoredObject[]> {
    return this.#cache.backend.list(request);
  }

  async write(request: WriteRequest): Promise<KubeObject> {
    const { verb, subResource = '', namespace, name = '', signal } = request;
    const kindCache =
      verb === 'apply' && ['', 'status'].includes(subResource) && this.#cache.find(request.resource);
    if (!kindCache) return this.#send(request);

    signal?.throwIfAborted();
    const cached = await kindCache.peek({ namespace, name }, signal);
    const body = request.body as KubeObject;
    const { uid, resourceVersion, ...metadata } = body.metadata;
    const isOtherObject = cached && uid !== undefined && uid !== cached.metadata.uid;
    // The server would write this status onto the successor.
    if (isOtherObject && subResource)
      throw conflictError(
        `Cannot apply ${describeTarget(request)}: the object was deleted, and another has its name. That one gets a reconcile of its own.`,
      );
    if (request.dryRun) return this.#send(request);

    const slot = `${request.fieldManager ?? ''}/${subResource}`;
    const digest = hashJson({ ...body, metadata });
    const wouldConflict =
      isOtherObject ||
      (resourceVersion !== undefined && resourceVersion !== cached?.metadata.resourceVersion);
    if (cached && !wouldConflict && this.#applied.repeats(cached, slot, digest)) {
      // A write answers with the whole object, which a trimmed cache lacks.
      const whole = isPartial(kindCache.scope)
        ? await this.get({ resource: request.resource, namespace, name, signal, live: true, optional: true })
        : clone(cached);
      if (isSameVersion(whole, cached)) {
        this.writes.push({ request, skipped: true, version: undefined });
        this.#notes?.skipped(request);
        return whole;
      }
    }

    const answer = await this.#sendApply(request, cached, digest);
    const stored = await kindCache.peek({ namespace, name }, signal).catch(() => undefined);
    if (isSameVersion(stored, answer)) {
      const hasConditions = getField(getField(body, 'status'), 'conditions') !== undefined;
      this.#applied.note(stored, slot, { digest, hasConditions });
    }
    return answer;
  }

  /** Tells the fight detector of an apply that created the object or changed it. */
  async #sendApply(
    request: WriteRequest,
    cached: StoredObject | undefined,
    digest: string,
  ): Promise<StoredObject> {
    const { resource, namespace, name = '', signal, fieldManager = '', body } = request;
    const subject = describeTarget(request);
    // Only the server knows who owns a field, and the apply is about to take it back.
    const before =
      cached && this.#fights.isAboutToReport(subject)
        ? await this.get({ resource, namespace, name, signal, live: true, optional: true })
        : cached;
    const after = (await this.#send(request)) as StoredObject;
    if (before && !isSameVersion(before, after)) {
      const describe = (): string | undefined =>
        describeRepair(subject, { before, after, managers: [] }, fieldManager, (path) =>
          setsPath(body, path),
        );
      this.#onChange({ subject, digest, describe });
    } else if ((body as KubeObject).metadata.resourceVersion === versionOfNoObject) {
      this.#onChange({ subject, digest, describe: () => describeRecreation(subject) });
    }
    return after;
  }

  async #send(request: WriteRequest): Promise<KubeObject> {
    const answer = await this.#cache.backend.write(request);
    const version = (answer as Partial<KubeObject> | undefined)?.metadata?.resourceVersion;
    if (!request.dryRun) this.writes.push({ request, skipped: false, version });
    return answer;
  }
}
