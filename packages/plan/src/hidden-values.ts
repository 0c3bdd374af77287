import { randomUUID } from 'node:crypto';
import { hideUrlPasswords, listUrlPasswords, redacted, SecretValues } from '@keelson/manager';
import {
  getField,
  isJsonObject,
  setField,
  type JsonObject,
  type KubeObject,
  type StoredObject,
} from '@keelson/resource';
import { listChangedFields } from './fields.js';
import type { PlannedField } from './report.js';

const hidden = '(hidden)';
const secretsOwnFields = /^(data|stringData|metadata\.annotations)\b/;
/** Custom resources have their own names for it, such as `extraEnv`. */
const envField = /(^e|E)nv(s|Vars?|ironment(Variables)?)?$/;
/** An `env` value as JSON and Go print it. The server quotes a whole pod template when it refuses a change to one. */
const quotedEnvValue = /("[Vv]alue": ?|\bValue: *)"[^"\\]*(?:\\.[^"\\]*)*"/g;
/** Unless the plan moves it, a shorter `env` value, such as "info", is not sought in other fields. */
const shortestSought = 6;
/** Marks an `env` value while two objects are compared, so that it is known in whatever part a field holds it. */
const envMark = randomUUID();

/** Keeps out of a report the values of Secrets and, unless they are asked for, `env` values and URL passwords. */
export class HiddenValues {
  readonly #showsValues: boolean;
  readonly #ofSecrets = new SecretValues();
  /** Any `env` value may be a password, which new code may move to another field. */
  readonly #others = new SecretValues();

  constructor(showsValues = false) {
    this.#showsValues = showsValues;
  }

  /** Takes each object that is read, and each body that is sent. */
  learn(kind: string, body: object): void {
    this.#ofSecrets.learn(kind, body);
    for (const value of listEnvValues(body)) if (value.length >= shortestSought) this.#others.add(value);
  }

  learnChange(before: StoredObject | undefined, after: StoredObject | undefined): void {
    const kept = new Set(listEnvValues(after));
    for (const value of listEnvValues(before)) if (!kept.has(value)) this.#others.add(value);
    mapLeaves([before, after], (value) => {
      if (typeof value === 'string')
        for (const password of listUrlPasswords(value)) this.#others.add(password);
      return value;
    });
  }

  /** Call this and `listChangedFields` once everything has been learnt. */
  hide(text: string): string {
    const rest = this.#ofSecrets.hide(text);
    return this.#showsValues ? rest : this.#others.redact(rest.replace(quotedEnvValue, `$1"${redacted}"`));
  }

  listChangedFields(before: StoredObject, after: StoredObject): PlannedField[] {
    const mark = (object: StoredObject): StoredObject =>
      mapLeaves(object, (value, isEnv) =>
        isEnv && !this.#showsValues ? envMark + JSON.stringify(value) : value,
      ) as StoredObject;
    return listChangedFields(mark(before), mark(after)).map((field) => this.#hideField(after, field));
  }

  #hideField({ kind, apiVersion }: KubeObject, { path, before, after }: PlannedField): PlannedField {
    let holdsKnownValue = false as boolean;
    const hideLeaf = (value: unknown): unknown => {
      if (typeof value !== 'string') return value;
      if (value.startsWith(envMark)) return hidden;
      // What a plan is read for, and no place for a password, though a name or a version in it is often in `env` too.
      if (/\bimage$/.test(path)) return this.#ofSecrets.hide(value);
      const shown = this.#showsValues ? value : hideUrlPasswords(value);
      if (this.hide(shown) === shown) return shown;
      holdsKnownValue = true;
      return hidden;
    };
    const [old, next] = [mapLeaves(before, hideLeaf), mapLeaves(after, hideLeaf)];
    // Where one side holds a known value, the other may hold the one that came before it.
    const isChanged = before !== undefined && after !== undefined;
    if (
      !(kind === 'Secret' && apiVersion === 'v1' && secretsOwnFields.test(path)) &&
      !(holdsKnownValue && isChanged)
    )
      return { path, before: old, after: next };
    return {
      path,
      before: before === undefined ? before : hidden,
      after: after === undefined ? after : hidden,
    };
  }
}

function listEnvValues(body: unknown): string[] {
  const values: string[] = [];
  mapLeaves(body, (value, isEnv) => {
    if (isEnv && typeof value === 'string')
      values.push(value, ...(/^\w+=(.+)$/s.exec(value)?.slice(1) ?? []));
    return value;
  });
  return values;
}

/** An `env` is a list of `{ name, value }` or of `NAME=value`, or a map. Names and references are not among its values. */
function mapLeaves(value: unknown, map: (leaf: unknown, isEnv: boolean) => unknown, isEnv = false): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) =>
      isEnv && typeof getField(item, 'name') === 'string'
        ? mapFields(item as JsonObject, (name, field) =>
            mapLeaves(field, map, !['name', 'valueFrom'].includes(name)),
          )
        : mapLeaves(item, map, isEnv),
    );
    return items.every((item, position) => item === value[position]) ? value : items;
  }
  if (!isJsonObject(value)) return value === undefined ? undefined : map(value, isEnv);
  return mapFields(value, (name, field) =>
    name === 'managedFields'
      ? field
      : mapLeaves(field, map, isEnv || (typeof field === 'object' && envField.test(name))),
  );
}

/** Copies `object` only if a field changes, as every object that a plan reads is searched in this way. */
function mapFields(object: JsonObject, map: (name: string, field: unknown) => unknown): object {
  let result = object;
  for (const name of Object.keys(object)) {
    const mapped = map(name, object[name]);
    if (mapped === object[name]) continue;
    if (result === object) result = { ...object };
    setField(result, name, mapped);
  }
  return result;
}
