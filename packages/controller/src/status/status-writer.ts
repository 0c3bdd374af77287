import { isPartial, isSameVersion, type FieldManager, type FieldManagers } from '@keelson/cache';
import { addAdvice, isInvalid, mergeFrom, type ClientSettings } from '@keelson/client';
import {
  clone,
  describeObject,
  getField,
  isEqual,
  isJsonObject,
  withCondition,
  withoutCondition,
  type Condition,
  type ConditionInput,
  type JsonObject,
  type StoredObject,
} from '@keelson/resource';
import type { Definition } from '../definition.js';
import { stripToIdentity } from '../locked-patch.js';
import { hashJson, type AppliedBodies } from '../pass/pass-backend.js';
import { writeLatest, type Reconciled } from './latest-object.js';
import { toValidName } from './valid-condition.js';

export interface StatusScope extends Reconciled {
  definition: Definition;
  fieldManagers: FieldManagers;
  applied: AppliedBodies;
  warnings: ClientSettings['server']['warnings'];
  /** Hears of each write, with a digest of what the reconciler asked for. */
  onWrite: (digest: string, before: StoredObject, after: StoredObject) => void;
}

/** Apply slots are `manager/subresource`, so this name cannot collide. */
const statusSlot = 'status';

/** Collects what one reconcile says of its object's status, and writes it in one request. */
export class StatusWriter {
  readonly #scope: StatusScope;
  /** `undefined` for a condition that is to be removed. */
  readonly #conditions = new Map<string, ConditionInput | undefined>();
  #fields: JsonObject | undefined;

  constructor(scope: StatusScope) {
    this.#scope = scope;
  }

  /** The top-level fields that were passed to `setStatus`. */
  get fieldNames(): string[] {
    return Object.keys(this.#fields ?? {});
  }

  setStatus(given: object): void {
    const { object } = this.#scope;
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

  /** `isWhole`: the fields are all that the reconciler wants, so those that it set earlier and omits now go. */
  write({ isWhole }: { isWhole: boolean }): Promise<void> {
    return this.#write(this.#fields, isWhole);
  }

  /** The conditions of a failed reconcile explain the failure, so an invalid field must not hold them back. */
  async writeAfterFailure(): Promise<void> {
    try {
      await this.#write(this.#fields, false);
    } catch (error) {
      if (isInvalid(error) && this.#fields) await this.#write(undefined, false);
      throw error;
    }
  }

  async #write(fields: JsonObject | undefined, isWhole: boolean): Promise<void> {
    if (!fields && this.#conditions.size === 0) return;
    const { object, kindCache, client, applied, onWrite } = this.#scope;
    await writeLatest(this.#scope, { live: isPartial(kindCache.scope) }, async (latest) => {
      const before = getStatus(latest);
      const kept = fields && isWhole ? this.#withoutOwnFields(latest) : before;
      const status = { ...kept, ...fields, conditions: this.#mergeConditions(before) };
      if (isEqual(before, status)) return;
      // The server adds defaults and drops unknown fields, so what it stores may never equal what is wanted.
      const digest = hashJson([fields, isWhole, [...this.#conditions], object.metadata.generation]);
      if (applied.repeats(latest, statusSlot, digest)) return;

      const identity = stripToIdentity(latest);
      const patch = mergeFrom({ ...identity, status: before }, { optimisticLock: true });
      const written = await client
        .status()
        .patch({ ...identity, status }, patch)
        .catch(explainRequiredField);
      onWrite(digest, latest, written);
      const cached = await kindCache.peek(object.metadata);
      if (!isSameVersion(cached, written)) return;
      if (!fields) applied.carry(latest, cached);
      applied.note(cached, statusSlot, { digest, hasConditions: true });
    });
  }

  /** The status without the fields that only this reconciler, or a manager that it replaces, has written. */
  #withoutOwnFields(latest: StoredObject): JsonObject {
    const { definition, fieldManagers } = this.#scope;
    const isOurs = ({ name }: FieldManager): boolean =>
      name === definition.name || definition.previousFieldManagers.includes(name);
    const managers = fieldManagers.get(latest);
    const isKept = (field: string): boolean => {
      const owners = managers.filter(({ statusFields }) => statusFields.includes(field));
      return owners.length === 0 || !owners.every(isOurs);
    };
    return Object.fromEntries(Object.entries(getStatus(latest)).filter(([field]) => isKept(field)));
  }

  #mergeConditions(status: JsonObject): Condition[] | undefined {
    // The generation that the reconcile saw, even if there is a newer one by now.
    const { generation } = this.#scope.object.metadata;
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
    const { object, definition, warnings } = this.#scope;
    const valid = toValidName(field, String(given ?? ''));
    if (valid !== given) {
      warnings.warn(
        `A condition of ${describeObject(object)} has the ${field} ${JSON.stringify(given)}, which the server would refuse. It is stored as ${valid}. Give one CamelCase word, and put details in the message.`,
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

function explainRequiredField(error: unknown): never {
  if (!isInvalid(error)) throw error;
  const required = error.status.details?.causes?.find(({ reason }) => reason === 'FieldValueRequired');
  throw addAdvice(
    error,
    required &&
      `No status and no condition can be stored without ${required.field ?? 'it'}. Make it optional in the schema or give it a default, or pass it to setStatus first.`,
  );
}
