import { isPartial, type FieldManager } from '@keelson/cache';
import {
  addAdvice,
  isInvalid,
  jsonPatch,
  jsonPointer,
  type JsonPatchOperation,
  type Patch,
} from '@keelson/client';
import { isSameVersion } from '@keelson/client';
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
  type JsonObject,
  type StoredObject,
} from '@keelson/resource';
import type { ReconcileScope } from '../reconciliation/scope.js';
import { hashJson } from '../writes/applied-bodies.js';
import { describeRepair } from '../writes/describe-fight.js';
import { stripToIdentity } from '../writes/locked-patch.js';
import type { SentWrite } from '../writes/own-writes.js';
import { warnOfStatusLeftovers } from './status-takeover.js';
import { toValidName } from './valid-condition.js';
import { writeLatest } from './write-latest.js';

/** Apply slots are `manager/subresource`, so this name cannot collide. */
const statusSlot = 'status';

/** Collects what one reconcile says of its object's status, and writes it in one request. */
export class StatusWriter {
  readonly #scope: ReconcileScope;
  readonly #object: StoredObject;
  /** `undefined` for a condition that is to be removed. */
  readonly #conditions = new Map<string, ConditionInput | undefined>();
  #fields: JsonObject | undefined;

  constructor(scope: ReconcileScope, object: StoredObject) {
    this.#scope = scope;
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

  /** `isComplete`: `reconcile` ran to its end, so the fields that it set earlier and omits now are to go. */
  async write({ isComplete }: { isComplete: boolean }): Promise<void> {
    const byClient = this.#listClientWrites();
    try {
      await this.#write(this.#fields, {
        removesOmitted: isComplete && byClient.length === 0,
        isSoleWrite: byClient.length === 0,
      });
    } catch (error) {
      // An invalid field must not hold back the conditions, or the object might go on saying that it is ready.
      if (isInvalid(error) && this.#fields) await this.#write(undefined, {});
      throw error;
    }
    const applied = byClient.flatMap(({ verb, body }) =>
      verb === 'apply' ? Object.keys(getField(body, 'status') ?? {}) : [],
    );
    const written = [...Object.keys(this.#fields ?? {}), ...applied];
    if (isComplete && written.length > 0) warnOfStatusLeftovers(this.#scope, this.#object, written);
  }

  async #write(
    fields: JsonObject | undefined,
    rules: { removesOmitted?: boolean; isSoleWrite?: boolean },
  ): Promise<void> {
    if (!fields && this.#conditions.size === 0) return;
    const { primary, statusClient, applied, definition } = this.#scope;
    const object = this.#object;
    await writeLatest(this.#scope, object, { live: isPartial(primary.scope) }, async (latest) => {
      const before = getStatus(latest);
      const status = {
        ...(fields && rules.removesOmitted ? this.#withoutOwnFields(latest) : before),
        ...fields,
      };
      // A field that was passed on as it was read must not undo what someone else has written since.
      for (const name in rules.isSoleWrite ? fields : {})
        if (isEqual(fields?.[name], getStatus(object)[name]) && !isPartial(primary.scope))
          status[name] = before[name];
      status.conditions = this.#mergeConditions(before);
      if (isEqual(before, status)) return;
      // The server adds defaults and drops unknown fields, so what it stores may never equal what is wanted.
      const digest = hashJson([fields, rules, [...this.#conditions], object.metadata.generation]);
      if (applied.repeats(latest, statusSlot, digest)) return;

      const written = await statusClient
        .status()
        .patch(stripToIdentity(latest), buildStatusPatch(latest, status), {
          fieldManager: fields ? definition.statusFieldManager : definition.name,
        })
        .catch(explainRequiredField);
      this.#reportChange(digest, latest, written);
      const cached = await primary.peek(object.metadata);
      if (!isSameVersion(cached, written)) return;
      if (!fields) applied.carry(latest, cached);
      applied.note(cached, statusSlot, { digest, hasConditions: true });
    });
  }

  /** The writes to this object's status that the reconciler made through its client in this reconcile. */
  #listClientWrites(): SentWrite['request'][] {
    const { namespace, name } = this.#object.metadata;
    return this.#scope.reconciliation.writes
      .map(({ request }) => request)
      .filter(
        (request) => request.subResource === 'status' && isSameGroupKind(request.resource, this.#object),
      )
      .filter((request) => request.name === name && request.namespace === namespace);
  }

  /**
   * The status without the fields that only `setStatus` or an apply of this reconciler owns. What it stored
   * with a patch or an update stays, as it would after an apply.
   */
  #withoutOwnFields(latest: StoredObject): JsonObject {
    const { definition, cache } = this.#scope;
    const isOurs = ({ name, operation }: FieldManager): boolean =>
      name === definition.statusFieldManager || (name === definition.name && operation === 'Apply');
    const managers = cache.fieldManagers.get(latest);
    const isKept = (field: string): boolean => {
      const owners = managers.filter(({ statusFields }) => statusFields.includes(field));
      return owners.length === 0 || !owners.every(isOurs);
    };
    return Object.fromEntries(Object.entries(getStatus(latest)).filter(([field]) => isKept(field)));
  }

  #reportChange(digest: string, before: StoredObject, after: StoredObject): void {
    const { cache, definition, observeChange } = this.#scope;
    const subject = `status of ${describeObject(before)}`;
    const describe = (): string | undefined => {
      const managers = cache.fieldManagers
        .get(before)
        .flatMap(({ name, subresource }) => (subresource === 'status' ? name : []));
      return describeRepair(
        subject,
        { before, after, managers },
        [definition.name, definition.statusFieldManager],
        () => true,
      );
    };
    observeChange({ subject, digest, describe });
  }

  #mergeConditions(status: JsonObject): Condition[] | undefined {
    // The generation that the reconcile saw, even if there is a newer one by now.
    const { generation } = this.#object.metadata;
    let conditions = status.conditions as Condition[] | undefined;
    for (const [type, condition] of this.#conditions) {
      conditions = condition
        ? withCondition(conditions, {
            ...condition,
            observedGeneration: condition.observedGeneration ?? generation,
          })
        : conditions && withoutCondition(conditions, type);
    }
    return conditions;
  }

  /** `given` is often an error's `code`, which may be a number or absent. */
  #validate(field: 'type' | 'reason', given: string | number | undefined): string {
    const { definition, settings } = this.#scope;
    const valid = toValidName(field, String(given ?? ''));
    if (valid !== given) {
      settings.connection.warnings.warn(
        `A condition of ${describeObject(this.#object)} has the ${field} ${JSON.stringify(given)}, which the server would refuse. It is stored as ${valid}. Give one CamelCase word, and put details in the message.`,
        // A reason with a request id in it is new each time, so the topic leaves out digits.
        `condition ${definition.name} ${field} ${valid.replace(/\d+/g, '').slice(0, 12)}`,
      );
    }
    return valid;
  }
}

function getStatus(object: StoredObject): JsonObject {
  return (getField(object, 'status') ?? {}) as JsonObject;
}

/** A JSON patch under an optimistic lock. A merge patch could not store a null. */
function buildStatusPatch(latest: StoredObject, wanted: JsonObject): Patch {
  const stored = getField(latest, 'status') as JsonObject | undefined;
  const operations: JsonPatchOperation[] = [
    { op: 'replace', path: '/metadata/resourceVersion', value: latest.metadata.resourceVersion },
  ];
  if (!stored) operations.push({ op: 'add', path: '/status', value: {} });
  for (const name of Object.keys({ ...stored, ...wanted })) {
    if (isEqual(stored?.[name], wanted[name])) continue;
    const path = jsonPointer('status', name);
    // The `add` comes before a `remove` too. If the field has gone since, the server then reports the conflict, not a bad path.
    operations.push({ op: 'add', path, value: wanted[name] ?? null });
    if (wanted[name] === undefined) operations.push({ op: 'remove', path });
  }
  return jsonPatch(operations);
}

function explainRequiredField(error: unknown): never {
  if (!isInvalid(error)) throw error;
  const required = error.status.details?.causes?.find(({ reason }) => reason === 'FieldValueRequired');
  throw addAdvice(
    error,
    required &&
      `No status and no condition can be stored without ${required.field ?? 'it'}. Make it optional in the schema or give it a default, or pass it to setStatus first.`,
  );
}
