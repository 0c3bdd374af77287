import { isPartial, type KindCache } from '@keelson/cache';
import { findDifferences } from '@keelson/fields';
import type { Clock } from '@keelson/timing';
import { isInvalid, isSameVersion, type Middleware, type WriteRequest } from '@keelson/client';
import {
  clone,
  describeObject,
  getField,
  isEqual,
  isJsonObject,
  isSameGroupKind,
  withCondition,
  withoutCondition,
  type Condition,
  type ConditionInput,
  pluralOf,
  type JsonObject,
  type KubeObject,
  type PathStep,
  type StoredObject,
} from '@keelson/resource';
import type { Definition } from '../definition.js';
import type { Takeovers } from '../managed-fields/takeovers.js';
import type { ReconcileClients } from '../reconciliation/clients.js';
import type { AppliedBodies } from '../writes/applied-bodies.js';
import { conflictError, stripToIdentity } from '../writes/locked-patch.js';
import { hashJson, setsPath } from '../writes/request-body.js';
import { buildStatusPatch, explainRequiredField, findPruning, getStatus } from './status-patch.js';
import { startTracking, takeOverStatus, warnOfStatusLeftovers } from './status-takeover.js';
import { toValidName } from './valid-condition.js';
import { writeLatest } from './write-latest.js';

/** Apply slots are `manager/subresource`, so this name cannot collide. */
const statusSlot = 'status';

export interface StatusDependencies {
  definition: Definition;
  /** The cache of the reconciled kind. */
  primary: KindCache;
  takeovers: Takeovers;
  applied: AppliedBodies;
  clock: Clock;
}

/** A status field that the reconcile wrote through its client. */
interface ClientWrite {
  verb: string;
  /** As the server responded. */
  value: unknown;
  /** Whether that value also holds someone else's change, which the reconcile's copy lacks. */
  hasForeignPart: boolean;
}

/** Collects what one reconcile says of its object's status, and writes it in one request. */
export class StatusWriter {
  readonly #dependencies: StatusDependencies;
  readonly #clients: ReconcileClients;
  readonly #object: StoredObject;
  /** `undefined` for a condition that is to be removed. */
  readonly #conditions = new Map<string, ConditionInput | undefined>();
  #fields: JsonObject | undefined;
  /** By field. */
  readonly #byClient = new Map<string, ClientWrite>();

  constructor(dependencies: StatusDependencies, clients: ReconcileClients, object: StoredObject) {
    this.#dependencies = dependencies;
    this.#clients = clients;
    this.#object = object;
  }

  setStatus(given: object): void {
    const object = this.#object;
    const refuse = (problem: string): TypeError =>
      new TypeError(`Cannot set the status of ${describeObject(object)}: ${problem}`);
    if (!isJsonObject(given)) throw refuse('setStatus takes an object of status fields.');
    const { conditions, ...fields } = clone(given);
    // Unchanged conditions come along when the reconciler spreads the status that it read.
    if (conditions !== undefined && !isEqual(conditions, getStatus(object).conditions))
      throw refuse('setStatus takes no conditions. Use setCondition and removeCondition.');
    this.#fields = { ...this.#fields, ...fields };
  }

  setCondition(condition: ConditionInput): void {
    const type = this.#validate('type', condition.type);
    this.#conditions.set(type, { ...condition, type, reason: this.#validate('reason', condition.reason) });
  }

  removeCondition(type: string): void {
    // Another writer may have stored the type as it is given.
    this.#conditions.set(type, undefined).set(toValidName('type', type), undefined);
  }

  /** For the reconciler's client: takes note of its writes to this object's status. */
  readonly middleware: Middleware = {
    write: (next, request) => {
      const { namespace, name } = this.#object.metadata;
      const isOwnStatus =
        request.subResource === 'status' &&
        request.name === name &&
        request.namespace === namespace &&
        isSameGroupKind(request.resource, this.#object);
      const send = (): Promise<KubeObject> => next.write(request);
      return isOwnStatus && !request.dryRun ? this.#noteClientWrite(request, send) : send();
    },
  };

  /** `isComplete`: `reconcile` ran to its end, so the fields that `setStatus` wrote earlier and omits now are to go. */
  async write({ isComplete, isRetry = false }: { isComplete: boolean; isRetry?: boolean }): Promise<void> {
    const fields = this.#fields;
    if (fields)
      await takeOverStatus(this.#dependencies, this.#clients, this.#object, {
        status: fields,
        writer: 'setStatus',
      });
    try {
      await this.#write(fields, isComplete, isRetry);
    } catch (error) {
      // An invalid field must not hold back the conditions, or the object might go on saying that it is ready.
      if (isInvalid(error) && fields) await this.#write(undefined, false, isRetry);
      throw error;
    }
    const applied = [...this.#byClient].flatMap(([name, { verb }]) => (verb === 'apply' ? name : []));
    const written = [...Object.keys(fields ?? {}), ...applied];
    if (isComplete && written.length > 0)
      warnOfStatusLeftovers(this.#dependencies.definition, this.#clients.cluster, this.#object, written);
  }

  async #noteClientWrite(request: WriteRequest, send: () => Promise<KubeObject>): Promise<KubeObject> {
    const { verb } = request;
    if (verb === 'apply' && request.fieldManager === this.#dependencies.definition.name)
      await takeOverStatus(this.#dependencies, this.#clients, this.#object, {
        status: getField(request.body, 'status'),
        writer: verb,
      });
    const response = await send();
    const stored = getStatus(response as StoredObject);
    for (const name of Object.keys({ ...getStatus(this.#object), ...stored })) {
      const isWritten = (path: PathStep[]): boolean =>
        verb === 'update' || setsPath(request.body, ['status', name, ...path]);
      if (!isWritten([])) continue;
      const hasForeignPart =
        this.#byClient.get(name)?.hasForeignPart === true ||
        (!isPartial(this.#dependencies.primary.scope) &&
          !findDifferences(this.#readField(name), stored[name]).every(({ path }) => isWritten(path)));
      this.#byClient.set(name, { verb, value: clone(stored[name]), hasForeignPart });
    }
    return response;
  }

  async #write(fields: JsonObject | undefined, removesOmitted: boolean, isRetry: boolean): Promise<void> {
    if (!fields && this.#conditions.size === 0) return;
    const { primary, definition } = this.#dependencies;
    const { statusClient, cluster } = this.#clients;
    const object = this.#object;
    let contested: string[] = [];
    await writeLatest(statusClient, isPartial(primary.scope) ? undefined : primary, object, async (found) => {
      const names = Object.keys(fields ?? {}).filter((name) => fields?.[name] !== undefined);
      const isUntracked = names.length > 0 && cluster.cache.fieldManagers.get(found).length === 0;
      const before = getStatus(found);
      const changed = this.#listChangedByOthers(found);
      // A field that was only passed on as it was read asks for nothing, so the newer value stands with no conflict.
      contested = changed.filter(
        (name) => !isEqual(fields?.[name], this.#readField(name)) && !isEqual(fields?.[name], before[name]),
      );
      // The client's newer value stands here too. In case the old one was meant, one more reconcile gets to say so.
      const reverted = this.#listReverted();
      changed.push(...reverted);
      if (removesOmitted && !isRetry) contested.push(...reverted);
      const sent = Object.fromEntries(
        Object.entries(fields ?? {}).filter(([name]) => !changed.includes(name)),
      );
      const status = { ...(fields && removesOmitted ? this.#withoutOmitted(found) : before), ...sent };
      status.conditions = this.#mergeConditions(before);
      // The server adds defaults and rewrites values, so what it stores may never equal what is wanted.
      const digest = (): string =>
        hashJson([Object.entries(sent), removesOmitted, [...this.#conditions], object.metadata.generation]);
      const claimed = names.filter((name) => !changed.includes(name) && !this.#byClient.has(name));
      const latest =
        isUntracked && claimed.length > 0
          ? await startTracking(definition, this.#clients, found, claimed)
          : found;
      if (!isEqual(before, status)) await this.#send(latest, status, fields && sent, digest);
    });
    // The other fields are stored by now, as one of them may be all that is known of something the reconcile made.
    if (contested.length > 0) {
      throw conflictError(
        `${[...new Set(contested)].map((name) => `status.${name}`).join(', ')} of ${describeObject(object)} changed during the reconcile, so it runs again with the new value.`,
      );
    }
  }

  async #send(
    latest: StoredObject,
    status: JsonObject,
    fields: JsonObject | undefined,
    digest: () => string,
  ): Promise<void> {
    const { primary, applied, definition } = this.#dependencies;
    const { statusClient, cluster } = this.#clients;
    if (applied.repeats(latest, statusSlot, digest)) return;
    const written = await statusClient
      .status()
      .patch(stripToIdentity(latest), buildStatusPatch(latest, status), {
        fieldManager: fields ? definition.statusFieldManager : definition.name,
        // The response shows what was dropped. Many kinds have no `observedGeneration` in their conditions, which is no loss.
        fieldValidation: 'Ignore',
      })
      .catch(explainRequiredField);
    const setsConditions = [...this.#conditions.values()].some(Boolean);
    const { plural = pluralOf(definition.kind) } = cluster.connection.discovery.known(definition.kind) ?? {};
    const pruning = findPruning({ ...fields, conditions: setsConditions || undefined }, written, plural);
    if (pruning) throw pruning;

    const cached = await primary.peek(latest.metadata);
    if (!isSameVersion(cached, written)) return;
    if (!fields) applied.carry(latest, cached);
    if (!isEqual(getStatus(cached), status))
      applied.note(cached, statusSlot, { digest: digest(), hasConditions: true });
  }

  /** The last value of the field that the reconciler was shown. */
  #readField(name: string): unknown {
    return this.#byClient.has(name)
      ? this.#byClient.get(name)?.value
      : getField(getStatus(this.#object), name);
  }

  /** Those of the fields given to `setStatus` that no longer have the value from which the reconciler worked. */
  #listChangedByOthers(latest: StoredObject): string[] {
    const { primary } = this.#dependencies;
    if (!this.#fields || latest.metadata.resourceVersion === this.#object.metadata.resourceVersion) return [];
    // Nothing can have been built from a part of the object that the cache leaves out.
    const informer = isPartial(primary.scope) && primary.findReader(latest.metadata.namespace)?.informer;
    const visible = getStatus(informer ? informer.trim(clone(latest)) : latest);
    return Object.keys(this.#fields).filter(
      (name) =>
        this.#byClient.get(name)?.hasForeignPart === true ||
        !isEqual(
          this.#readField(name),
          getField(this.#byClient.has(name) ? getStatus(latest) : visible, name),
        ),
    );
  }

  /** The fields that the client has changed, and that `setStatus` was given as they were before, as by a spread. */
  #listReverted(): string[] {
    const original = getStatus(this.#object);
    return Object.entries(this.#fields ?? {}).flatMap(([name, value]) =>
      isEqual(value, getField(original, name)) && !isEqual(value, this.#readField(name)) ? name : [],
    );
  }

  /** The status without the omitted fields that `setStatus` alone has written. */
  #withoutOmitted(latest: StoredObject): JsonObject {
    const { definition } = this.#dependencies;
    const managers = this.#clients.cluster.cache.fieldManagers.get(latest);
    const isKept = (field: string): boolean => {
      // A patch that repeats the stored value does not take the field.
      if (this.#byClient.has(field) || Object.hasOwn(this.#fields ?? {}, field)) return true;
      const owners = managers.filter(({ statusFields }) => statusFields.includes(field));
      return owners.length === 0 || owners.some(({ name }) => name !== definition.statusFieldManager);
    };
    return Object.fromEntries(Object.entries(getStatus(latest)).filter(([field]) => isKept(field)));
  }

  #mergeConditions(status: JsonObject): Condition[] | undefined {
    // The generation that the reconcile saw, even if there is a newer one by now.
    const { generation } = this.#object.metadata;
    let conditions = status.conditions as Condition[] | undefined;
    for (const [type, condition] of this.#conditions) {
      conditions = condition
        ? withCondition(
            conditions,
            {
              ...condition,
              observedGeneration: condition.observedGeneration ?? generation,
            },
            new Date(this.#dependencies.clock.now()),
          )
        : conditions && withoutCondition(conditions, type);
    }
    return conditions;
  }

  /** `given` is often an error's `code`, which may be a number or absent. */
  #validate(field: 'type' | 'reason', given: string | number | undefined): string {
    const { definition } = this.#dependencies;
    const valid = toValidName(field, String(given ?? ''));
    if (valid !== given) {
      this.#clients.cluster.connection.warnings.warn(
        `A condition of ${describeObject(this.#object)} has the ${field} ${JSON.stringify(given)}, which the server would refuse. It is stored as ${valid}. Give one CamelCase word, and put details in the message.`,
        // A reason with a request id in it is new each time, so the topic leaves out digits.
        `condition ${definition.name} ${field} ${valid.replace(/\d+/g, '').slice(0, 12)}`,
      );
    }
    return valid;
  }
}
