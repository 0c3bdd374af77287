import { ApiError } from '@keelson/client';
import { extractOwned, listOwnedPaths } from '@keelson/fields';
import { clone, getField, isEqual, type KubeObject, type StoredObject } from '@keelson/resource';
import type { EventInput, OwnOptions } from '../context.js';
import { bodyHashAnnotation } from '../dependents/create-only.js';
import { catchObjection, type DependentRequests } from '../dependents/dependent-requests.js';
import { describeWait, type Findings, type RolloutBudget, type WaitReason } from './budget.js';
import type { WorkloadSource } from './places.js';
import {
  getSpecRevision,
  hashForStamp,
  hashKept,
  isEditOfKept,
  readStamp,
  wasEdited,
  withStamp,
  type Stamp,
} from './stamp.js';
import { getTemplate, hasRolledOut, identifyWorkload, isAtRest, isDown } from './workloads.js';

export interface PacedCall {
  reconciliation: { readonly key: string; recordEvent(object: StoredObject, event: EventInput): void };
  requests: DependentRequests;
  owner: StoredObject;
}

/** The body to apply, or the workload as it is left while it waits. */
export type Pacing = { body: KubeObject } | { waiting: StoredObject };

/** The rollout budget's part in one call of `own` for a workload. designs/rollout.md has the reasons. */
export class PacedApply {
  readonly #budget: RolloutBudget;
  readonly #call: PacedCall;
  readonly #source: WorkloadSource;
  readonly #workload: string;
  readonly #stamp: Stamp;

  /** `body` is without its `createOnly` values. */
  constructor(budget: RolloutBudget, call: PacedCall, body: KubeObject, { onImmutable }: OwnOptions) {
    const { clients } = call.requests;
    this.#budget = budget;
    this.#call = call;
    this.#source = { kindCache: clients.findCache(body), cluster: clients.cluster.name };
    this.#workload = identifyWorkload(body, clients.cluster.name);
    budget.places.renew(this.#workload);
    // If the workload may be replaced, any field of its spec may restart its pods.
    const restarting = onImmutable ? getField(body, 'spec') : getTemplate(body);
    this.#stamp = {
      owner: getSpecRevision(call.owner),
      template: hashForStamp(restarting),
      state: undefined,
    };
  }

  /** A missing workload never waits. It keeps the place under which its predecessor was deleted. */
  forCreation(body: KubeObject): KubeObject {
    return this.#pass(body, this.#budget.places.isReserved(this.#workload)).body;
  }

  async forUpdate(stored: StoredObject, body: KubeObject): Promise<Pacing> {
    const { reconciliation, requests, owner } = this.#call;
    const stamp = readStamp(stored);
    const hasPlace = stamp?.state === 'restarting' && !hasRolledOut(stored);
    const isNew = stamp?.state === 'waiting' || stamp?.template !== this.#stamp.template;
    if (hasPlace) return this.#pass(body, true);
    // One that was down before says nothing of the new build, and might hold its place for ever.
    const needsPlace = !isDown(stored);
    if (this.#budget.places.isReserved(this.#workload)) return this.#pass(body, needsPlace);
    // This stands in for the labels if a waiting workload could not be given any.
    const known = this.#budget.recall(reconciliation.key, this.#workload);
    if (!isNew || wasEdited(owner, stamp?.owner ?? known?.owner)) return this.#pass(body, false);
    // One that goes down as it waits goes on waiting, or draining the nodes would spread a bad build to all.
    if (!needsPlace && stamp?.state !== 'waiting' && !known) return this.#pass(body, false);

    const findings = known?.inputs === hashInputs(stored, body) ? known : undefined;
    if (!findings && (await this.#tryApply(stored, body)) === 'harmless') return this.#pass(body, false);

    const [, fieldsV1] = await requests.withApplied(stored);
    const applied = extractOwned(stored, listOwnedPaths({ fieldsV1 }));
    // Someone has edited the template that was kept. Only the new body can repair it.
    const kept = hashKept(getTemplate(applied), getTemplate(stored));
    if (stamp?.state === 'waiting' && isEditOfKept(stamp.template, kept)) return this.#pass(body, true);

    // A plan shows where the rollout ends.
    if (requests.clients.cluster.connection.isDryRunOnly) return this.#pass(body, needsPlace);
    const reason = await this.#budget.take(reconciliation.key, owner, this.#workload);
    if (!reason) return this.#pass(body, needsPlace);
    return { waiting: await this.#wait(reason, { stored, body, applied }, findings?.kept) };
  }

  /** Hands the reservation over to the stored label. */
  noteResult(stored: StoredObject): void {
    const { places } = this.#budget;
    places.follow(this.#source);
    places.note(stored, this.#source, this.#call.reconciliation.key);
    places.release(({ workload }) => workload === this.#workload);
  }

  /** A workload that the server would not change is as available as before. */
  async noteFailure(error: unknown): Promise<void> {
    const { places } = this.#budget;
    const isRefusal = error instanceof ApiError && [400, 403, 422].includes(error.code);
    if (!isRefusal || !places.isReserved(this.#workload)) return;
    const left = await this.#call.requests.findLive().catch(() => undefined);
    if (left && !left.metadata.deletionTimestamp) this.noteResult(left);
  }

  #pass(body: KubeObject, holdsPlace: boolean): { body: KubeObject } {
    if (holdsPlace) this.#budget.places.reserve(this.#workload, this.#call.reconciliation.key);
    return { body: withStamp(body, { ...this.#stamp, state: holdsPlace ? 'restarting' : undefined }) };
  }

  /** Applies as much of the body as restarts no pod. `applied` is this reconciler's part of the stored object. */
  async #wait(
    reason: WaitReason,
    { stored, body, applied }: { stored: StoredObject; body: KubeObject; applied: object },
    known: Findings['kept'] | undefined,
  ): Promise<StoredObject> {
    const { reconciliation, requests, owner } = this.#call;
    const template = getTemplate(applied);
    const stamped = withStamp(body, {
      ...this.#stamp,
      template: hashKept(template, getTemplate(stored)),
      state: 'waiting',
    });
    // The stored body hash stays, as the workload has yet to accept the whole of the new body.
    if (stamped.metadata.annotations?.[bodyHashAnnotation]) {
      const { [bodyHashAnnotation]: next, ...others } = stamped.metadata.annotations;
      const accepted = stored.metadata.annotations?.[bodyHashAnnotation];
      stamped.metadata.annotations = accepted ? { ...others, [bodyHashAnnotation]: accepted } : others;
    }
    const bodies = {
      template: { ...stamped, spec: { ...(getField(body, 'spec') as object), template } },
      // The rest may not fit the old template, as with a new selector, or may need a replacement.
      spec: { ...stamped, spec: getField(applied, 'spec') },
    };
    let kept = known;
    for (const part of ['template', 'spec'] as const)
      if (!kept && (await this.#tryApply(stored, bodies[part])) === 'harmless') kept = part;
    kept ??= 'all';

    const wait = { key: reconciliation.key, workload: this.#workload, reason };
    if (
      this.#budget.noteWait(wait, owner, { inputs: hashInputs(stored, body), owner: this.#stamp.owner, kept })
    )
      reconciliation.recordEvent(owner, { reason: 'RolloutWaiting', message: describeWait(wait) });
    const { uid, resourceVersion } = stored.metadata;
    return kept === 'all' ? clone(stored) : requests.apply(bodies[kept], { uid, resourceVersion });
  }

  /** Only the server knows what defaults, admission and others' fields make of a template. */
  async #tryApply(stored: StoredObject, body: KubeObject): Promise<'harmless' | 'restarts'> {
    const { uid, resourceVersion } = stored.metadata;
    const tried = await catchObjection(this.#call.requests.apply(body, { uid, resourceVersion }, true));
    // The remedies for a refusal may change the template, or replace the workload.
    const isHarmless =
      tried instanceof ApiError
        ? isAtRest(stored, body)
        : isAtRest(stored, tried) || isEqual(getTemplate(tried), getTemplate(stored));
    return isHarmless ? 'harmless' : 'restarts';
  }
}

function hashInputs(stored: StoredObject, body: KubeObject): string {
  return hashForStamp([stored.metadata.generation, body]);
}
