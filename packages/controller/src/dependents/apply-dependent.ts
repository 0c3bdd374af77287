import {
  addAdvice,
  isConflict,
  isInvalid,
  retryWhile,
  type ApiError,
  type Logger,
  type Target,
} from '@keelson/client';
import { findMissingPart, listOwnedPaths } from '@keelson/fields';
import {
  clone,
  describeObject,
  OwnershipError,
  type KubeObject,
  type Memory,
  type StoredObject,
} from '@keelson/resource';
import type { Clock } from '@keelson/timing';
import type { OwnOptions } from '../context.js';
import { includesKind, type Definition } from '../definition.js';
import { findReplacedManager } from '../managed-fields/leftovers.js';
import type { Takeovers } from '../managed-fields/takeovers.js';
import type { ReconcileClients } from '../reconciliation/clients.js';
import type { Tracks } from '../reconciliation/tracks.js';
import type { RolloutBudget } from '../rollout/budget.js';
import { PacedApply, type PacedCall } from '../rollout/paced-apply.js';
import { readStamp, withStamp } from '../rollout/stamp.js';
import { isWorkload } from '../rollout/workloads.js';
import { conflictError, versionOfNoObject } from '../writes/locked-patch.js';
import { Admission } from './admission.js';
import { assertAdoptable } from './adoptable.js';
import { converge } from './converge.js';
import { checkCreateOnly } from './create-only-check.js';
import { keepStoredValues, parseCreateOnly, pickValues } from './create-only.js';
import { correctStatus, DependentRequests } from './dependent-requests.js';
import { HeldValues } from './held-values.js';
import { explainSibling } from './invalid-apply.js';
import { removeKeylessEntry } from './keyless-entry.js';
import type { KnownDependent } from './known-dependents.js';
import { hasLabel, reconcilerLabel, type Ownership } from './ownership.js';
import { isServiceAccount, mergePullSecrets } from './pull-secrets.js';
import { assertReplaceable, type Refusal } from './refusal.js';
import { deleteForReplacement } from './replace.js';
import { hasApplied, takeOverCopy, takeOverDependent } from './take-over.js';

const maxAttempts = 4;

export interface ApplyDependencies {
  definition: Definition;
  takeovers: Takeovers;
  known: Memory<KnownDependent>;
  budget: RolloutBudget | undefined;
  clock: Clock;
}

export interface ApplyingCall {
  readonly reconciliation: PacedCall['reconciliation'] & { readonly log: Logger };
  readonly clients: ReconcileClients;
  /** Absent for a far dependent. */
  readonly tracks: Tracks | undefined;
}

class StillDeleting extends Error {
  readonly object: StoredObject;

  constructor(object: StoredObject) {
    super();
    this.object = object;
  }
}

/** One call of `own`: brings one dependent to `body`, whatever its past. designs/status-and-dependents.md has the steps. */
export class DependentApply {
  /** After `run`: whether the rollout budget has held back the workload's pod template. */
  isWaiting = false;
  readonly #dependencies: ApplyDependencies;
  readonly #call: ApplyingCall;
  readonly #requests: DependentRequests;
  readonly #admission: Admission;
  readonly #ownership: Ownership;
  readonly #body: KubeObject;
  readonly #options: OwnOptions;
  readonly #createOnly: string[][];
  /** Only for a dependent that may be replaced, and has values to keep. */
  readonly #held: HeldValues | undefined;
  /** Only for a workload under a rollout budget. */
  readonly #paced: PacedApply | undefined;
  #attempt = 1;

  /** `body` is a private copy, tied to its owner. */
  constructor(
    dependencies: ApplyDependencies,
    call: ApplyingCall,
    ownership: Ownership,
    { target, body }: { target: Target; body: KubeObject },
    options: OwnOptions,
  ) {
    const { name } = dependencies.definition;
    this.#dependencies = dependencies;
    this.#call = call;
    this.#requests = new DependentRequests(call.clients, target, name);
    this.#admission = new Admission(this.#requests, dependencies.clock);
    this.#ownership = ownership;
    this.#body = body;
    this.#options = options;
    this.#createOnly = parseCreateOnly(options.createOnly ?? [], body);
    if (options.onImmutable && this.#createOnly.length > 0)
      this.#held = new HeldValues(call.clients, ownership, body, name);
    if (dependencies.budget && isWorkload(body) && !options.once) {
      const paced = { reconciliation: call.reconciliation, requests: this.#requests, owner: ownership.owner };
      this.#paced = new PacedApply(dependencies.budget, paced, this.#withoutCreateOnly(body), options);
    }
  }

  async run(): Promise<StoredObject> {
    const needsContent =
      this.#options.once ||
      this.#paced !== undefined ||
      this.#createOnly.length > 0 ||
      ['Service', 'ServiceAccount'].includes(this.#body.kind);
    const stored = await retryWhile(
      // The cache may be behind or not cover the object, so decide again on what the server has.
      (error, attempt) =>
        (isConflict(error) || (attempt === 1 && error instanceof OwnershipError)) &&
        this.#attempt++ < maxAttempts,
      async (attempt) => {
        const existing = await (attempt === 1
          ? this.#requests.findCached(needsContent)
          : this.#requests.findLive());
        if (existing) {
          return this.#update(existing).catch(async (error: unknown) =>
            this.#update(await removeKeylessEntry(this.#call.clients.client, existing, error)),
          );
        }
        const held = await this.#held?.find();
        return this.#create(held ? keepStoredValues(this.#body, held, this.#createOnly) : this.#body);
      },
    ).catch(async (error: unknown) => {
      await this.#paced?.noteFailure(error);
      if (error instanceof StillDeleting) throw await this.#waitForDeletion(error);
      throw isInvalid(error)
        ? addAdvice(error, explainSibling(error, this.#body, await this.#listSiblings()))
        : error;
    });
    this.#remember(stored);
    this.#paced?.noteResult(stored);
    this.#dependencies.takeovers.noteVisit(stored, '');
    // One that is being deleted may yet need its values.
    if (this.#held && !stored.metadata.deletionTimestamp) await this.#held.release();
    return stored;
  }

  async #create(given: KubeObject): Promise<StoredObject> {
    const body = isServiceAccount(given)
      ? mergePullSecrets(given)
      : (this.#paced?.forCreation(given) ?? given);
    const created = await this.#requests.apply(body, { resourceVersion: versionOfNoObject });
    this.#admission.noteCreation(body, created);
    if (this.#createOnly.length > 0)
      await checkCreateOnly(this.#call.clients.cluster.connection, created, this.#createOnly);
    return created;
  }

  async #update(existing: StoredObject): Promise<StoredObject> {
    const { definition, known } = this.#dependencies;
    const { clients } = this.#call;
    const { once, onImmutable } = this.#options;
    const isOurs = this.#ownership.holds(existing);
    // Its content is about to go, so it must not be adopted, or returned as up to date.
    if (existing.metadata.deletionTimestamp && (!isOurs || once || onImmutable))
      throw new StillDeleting(existing);
    this.#admission.rewrites = known.get(existing.metadata.uid)?.rewrites;
    const owned = isOurs ? existing : await this.#adopt(existing);
    if (!isOurs) this.#remember(owned);
    if (once) return clone(await this.#ownership.update(clients.client, owned));

    const { stored, isComplete } = await this.#takeOver(owned);
    let body = keepStoredValues(this.#body, stored, this.#createOnly);
    if (isServiceAccount(body)) {
      const [, applied] = await this.#requests.withApplied(stored);
      body = mergePullSecrets(body, stored, 'f:imagePullSecrets' in applied);
    }
    const pacing = (await this.#paced?.forUpdate(stored, body)) ?? { body };
    this.isWaiting = 'waiting' in pacing;
    const applied = 'waiting' in pacing ? pacing.waiting : await this.#converge(stored, pacing.body);
    if (!isComplete && ++this.#attempt < maxAttempts) return this.#update(applied);

    const leftovers = findReplacedManager(applied, body, definition.name, this.#withoutCreateOnly(body));
    if (leftovers) clients.cluster.connection.warnings.warn(leftovers.message, leftovers.topic);
    return applied;
  }

  /** `kubectl replace` may leave no label and no field of the reconciler's. Then only the uid shows what the object was. */
  async #adopt(existing: StoredObject): Promise<StoredObject> {
    const { definition, known } = this.#dependencies;
    const { client } = this.#call.clients;
    const lastOwner = known.peek(existing.metadata.uid)?.ownerUid;
    const hasTrace =
      hasLabel(definition, existing) ||
      (lastOwner ? lastOwner === this.#ownership.owner.metadata.uid : await this.#hasAppliedBody(existing));
    await assertAdoptable(this.#ownership, client, existing, {
      hasTrace,
      adopt: this.#options.adopt === true,
    });
    return this.#ownership.adopt(client, existing);
  }

  /** Any other field may be from a `client.apply` to a stranger's object. */
  async #hasAppliedBody(existing: StoredObject): Promise<boolean> {
    const [, fieldsV1] = await this.#requests.withApplied(existing);
    return listOwnedPaths({ fieldsV1 }).some((path) => !findMissingPart(this.#body, path));
  }

  /** Makes this reconciler the owner of the fields that an earlier writer, or a restore, left in its place. */
  async #takeOver(stored: StoredObject): Promise<{ stored: StoredObject; isComplete: boolean }> {
    const { definition, takeovers } = this.#dependencies;
    const { clients } = this.#call;
    const isLabelled = stored.metadata.labels?.[reconcilerLabel] === definition.name;
    const state = {
      endpoint: '',
      hasWritten: isLabelled && hasApplied(definition, clients.cluster.cache, stored),
    } as const;
    if (definition.previousFieldManagers.length > 0 && takeovers.mayBeDue(stored, state)) {
      const live = await this.#requests.withManagedFields(stored);
      const takeover = takeovers.decide(live, { ...state, body: this.#withoutCreateOnly(this.#body) });
      if (takeover) return takeOverDependent(definition, clients, live, takeover);
    }
    const isCopy = !state.hasWritten && hasLabel(definition, stored);
    if (!isCopy) return { stored, isComplete: true };
    // The rollout labels are this reconciler's too. Left with the restorer, they could never be removed.
    const body = withStamp(this.#body, readStamp(stored));
    return { stored: await takeOverCopy(this.#requests, stored, body), isComplete: true };
  }

  async #converge(stored: StoredObject, body: KubeObject): Promise<StoredObject> {
    const steps = {
      requests: this.#requests,
      admission: this.#admission,
      applyOver: this.#applyOver.bind(this),
      replace: this.#replace.bind(this),
      reconciliation: this.#call.reconciliation,
    };
    return converge(steps, stored, body);
  }

  /**
   * Resolves to the object, or to the server's 422. The version is a precondition. Without it, a dependent that was
   * orphaned a moment ago would get the reference to its deleted owner back, and be collected.
   */
  async #applyOver(stored: StoredObject, body: KubeObject): Promise<StoredObject | ApiError> {
    const { uid, resourceVersion } = stored.metadata;
    // An object that changes all the time might conflict for ever, so the last attempt checks the owner instead.
    const isLocked = this.#attempt < maxAttempts || this.#createOnly.length > 0;
    if (!isLocked) await this.#ownership.assertOwnerExists(stored);
    return this.#requests
      .apply(body, isLocked ? { uid, resourceVersion } : { uid })
      .catch((thrown: unknown) => {
        const error = correctStatus(thrown);
        if (isInvalid(error)) return error;
        throw error;
      });
  }

  async #replace(refusal: Refusal): Promise<StoredObject> {
    const { stored, body } = refusal;
    const { clients, reconciliation } = this.#call;
    const policy = await assertReplaceable(this.#requests, refusal, this.#options.onImmutable);
    await this.#ownership.assertOwnerExists(stored);
    await this.#held?.hold(pickValues(body, this.#createOnly));
    reconciliation.log.info(`Replacing ${describeObject(stored)}, as an immutable field changed`);
    if (!(await deleteForReplacement(clients, stored, policy))) throw new StillDeleting(stored);
    return this.#create(keepStoredValues(this.#body, body, this.#createOnly));
  }

  #remember({ metadata: { uid } }: StoredObject): void {
    const { known } = this.#dependencies;
    const [last, ownerUid, { rewrites }] = [
      known.peek(uid),
      this.#ownership.owner.metadata.uid,
      this.#admission,
    ];
    if (last?.ownerUid !== ownerUid || last.rewrites !== rewrites) known.set(uid, { ownerUid, rewrites });
  }

  #withoutCreateOnly(body: KubeObject): KubeObject {
    return keepStoredValues(body, {}, this.#createOnly);
  }

  /** They only improve a message, so none will do. */
  async #listSiblings(): Promise<StoredObject[]> {
    const { apiVersion, kind, metadata } = this.#body;
    const options = { namespace: metadata.namespace, owner: this.#ownership.owner };
    const all = await this.#call.clients.client.list({ apiVersion, kind }, options).catch(() => []);
    return all.filter((each) => each.metadata.name !== metadata.name);
  }

  /** Has the owner reconciled when the object has gone. Without an owner reference, its deletion would wake nobody. */
  async #waitForDeletion({ object }: StillDeleting): Promise<ApiError> {
    const kind = this.#dependencies.definition.owns.find((each) => includesKind([each], object)) ?? object;
    // The retry after the conflict finds the name free too, only later.
    await this.#call.tracks?.follow(kind, object.metadata).catch(() => undefined);
    return conflictError(
      `${describeObject(object)} is being deleted, and is created again as soon as it has gone. If this lasts, look at its finalizers.`,
    );
  }
}
