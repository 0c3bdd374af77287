// Admission may change a body at creation only, as a webhook does that points a Pod at a mirror. The object is then
// right as it is, and an apply of the body would undo the change or be refused. Only the server can tell such a value
// from one that an earlier body set, so it is asked by dry runs, and its answer is remembered.
import { ApiError } from '@keelson/client';
import {
  copyOwned,
  findDifferences,
  getOwnedValue,
  listOwnedPaths,
  listRewritten,
  type OwnedPath,
} from '@keelson/fields';
import { clone, isEqual, type KubeObject, type StoredObject } from '@keelson/resource';
import type { Clock } from '@keelson/timing';
import { trustPeriod } from '../writes/applied-bodies.js';
import { hashIntent, hashJson } from '../writes/request-body.js';
import { hasAccepted } from './body-hash.js';
import { withoutAllocations } from './creatable.js';
import { catchObjection, type DependentRequests } from './dependent-requests.js';
import type { KnownDependent, Rewrites } from './known-dependents.js';

/** For one call of `own`. */
export class Admission {
  /** What is known of the dependent. The caller remembers it for the next call. */
  rewrites: KnownDependent['rewrites'];
  readonly #requests: DependentRequests;
  readonly #clock: Clock;

  constructor(requests: DependentRequests, clock: Clock) {
    this.#requests = requests;
    this.#clock = clock;
  }

  noteCreation(body: KubeObject, created: StoredObject): void {
    this.#keep(body, created, listRewritten(body, created, this.#requests.findApplied(created)));
  }

  /** Returns the body to apply: with the stored values where the server is known to make those of the body's. */
  async keepRewrites(body: KubeObject, cached: StoredObject): Promise<KubeObject> {
    if (this.rewrites === 'none') return body;
    // An edit would have taken the field from this reconciler, so drift needs no question.
    const [stored, applied] = await this.#requests.withApplied(cached);
    const known = this.#findStillTrue(body, stored);
    if (known && known.body === hashIntent(body) && this.#clock.monotonic() - known.at < trustPeriod)
      return copyOwned(body, stored, known.paths);
    const rewritten = [...listRewritten(body, stored, applied), ...(known?.paths ?? [])];
    if (rewritten.length === 0) return this.#keep(body, stored, []);

    const { uid, resourceVersion } = stored.metadata;
    const tried = await catchObjection(this.#requests.apply(body, { uid, resourceVersion }, true));
    const isUndone = (path: OwnedPath): boolean =>
      tried instanceof ApiError || !isEqual(getOwnedValue(tried, path), getOwnedValue(stored, path));
    if (rewritten.some(isUndone)) return this.keepAdmitted(body, stored, isUndone);
    // Each write is rewritten alike. The stored values let the apply be skipped, but a webhook must not get its own output.
    return this.#keep(body, stored, isSameContent(tried, stored) ? rewritten : []);
  }

  /** Returns the body with the stored values that a new object would get too. */
  async keepAdmitted(
    body: KubeObject,
    stored: StoredObject,
    isWanted: (path: OwnedPath) => boolean = () => true,
  ): Promise<KubeObject> {
    const admitted = await this.tryCreate(body, stored);
    if (admitted) {
      const paths = listRewritten(body, stored, this.#requests.findApplied(admitted)).filter(
        (path) => isWanted(path) && isEqual(getOwnedValue(admitted, path), getOwnedValue(stored, path)),
      );
      return this.#keep(body, stored, paths);
    }
    // The server does not say, as at a full quota. What was found before is the best that is known.
    if (hasAccepted(stored, body)) return this.keepUnedited(body, stored, () => true);
    return this.#keep(body, stored, this.#findStillTrue(body, stored)?.paths ?? []);
  }

  /**
   * For a body that the object has accepted before: whatever nobody has edited since is admission's work. Metadata can
   * always be changed, so by default it keeps only what admission is known to make of it still.
   */
  async keepUnedited(
    body: KubeObject,
    stored: StoredObject,
    isWanted = ([first]: OwnedPath): boolean => first !== 'f:metadata',
  ): Promise<KubeObject> {
    const [, applied] = await this.#requests.withApplied(stored);
    const known = this.#findStillTrue(body, stored)?.paths ?? [];
    return this.#keep(body, stored, [...listRewritten(body, stored, applied).filter(isWanted), ...known]);
  }

  /** A copy in which list items have the keys that the body leaves to defaults. Port 53 might pass for another's 53/UDP. */
  async withListKeys(body: KubeObject, stored: StoredObject): Promise<KubeObject> {
    const created = await this.tryCreate(body, stored);
    const complete = clone(body);
    for (const path of listOwnedPaths({ fieldsV1: created && this.#requests.findApplied(created) })) {
      const step = path.at(-1) === '.' ? path.at(-2) : path.at(-1);
      const item = step?.startsWith('k:') && getOwnedValue(complete, path);
      if (step && item) Object.assign(item, JSON.parse(step.slice(2)));
    }
    return complete;
  }

  /** What the server would make of the body in a new object. Under a name that is taken, it would not show that. */
  async tryCreate(body: KubeObject, stored: StoredObject): Promise<StoredObject | undefined> {
    const { name, uid } = stored.metadata;
    const metadata = {
      ...body.metadata,
      name: `${name.slice(0, Math.max(1, name.length - 6))}x${uid.slice(0, 5)}`,
    };
    const created = await catchObjection(
      this.#requests.apply({ ...withoutAllocations(body, stored), metadata }, {}, true),
    );
    return created instanceof ApiError ? undefined : created;
  }

  #findStillTrue(body: KubeObject, stored: StoredObject): Rewrites | undefined {
    const known = this.rewrites;
    return typeof known === 'object' && known.values === hashValues(body, stored, known.paths)
      ? known
      : undefined;
  }

  #keep(body: KubeObject, stored: StoredObject, found: OwnedPath[]): KubeObject {
    const paths = [...new Map(found.map((path) => [JSON.stringify(path), path])).values()];
    this.rewrites =
      paths.length === 0
        ? 'none'
        : {
            paths,
            values: hashValues(body, stored, paths),
            body: hashIntent(body),
            at: this.#clock.monotonic(),
          };
    return copyOwned(body, stored, paths);
  }
}

function hashValues(body: KubeObject, stored: StoredObject, paths: readonly OwnedPath[]): string {
  return hashJson(paths.map((path) => [getOwnedValue(body, path), getOwnedValue(stored, path)]));
}

function isSameContent(tried: StoredObject | ApiError, stored: StoredObject): boolean {
  return !(tried instanceof ApiError) && findDifferences(stored, tried).length === 0;
}
