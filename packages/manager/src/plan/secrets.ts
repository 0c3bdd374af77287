import { hideSecrets, listSecretValues } from '@keelson/client';
import { isEqual, isJsonObject, type KubeObject } from '@keelson/resource';
import type { PlannedField } from './report.js';

/** A shorter value, such as "true" or a port, would be hidden all over the report. */
const shortest = 6;
const confidential = /^(data|stringData|metadata\.annotations)\b/;

/** Keeps the values of Secrets out of a report, also where a reconciler has copied them into another object. */
export class SecretValues {
  /** In base64 and as text. */
  readonly #values = new Set<string>();
  readonly #hidden = new Map<string, string>();

  learn(object: KubeObject): void {
    for (const value of listSecretValues(object.kind, object)) {
      const text = Buffer.from(value, 'base64').toString().trim();
      if (text.length >= shortest) this.#values.add(value).add(text);
    }
  }

  hideField({ kind, apiVersion }: KubeObject, { path, before, after }: PlannedField): PlannedField {
    const isSecret = kind === 'Secret' && apiVersion === 'v1' && confidential.test(path);
    const [old, next] = [this.#hideAll(before), this.#hideAll(after)];
    // Where one side holds a Secret's value, the other may hold the value that it had before.
    const isHidden = isSecret || !isEqual([old, next], [before, after]);
    const hide = (value: unknown): unknown => (isHidden && value !== undefined ? '(hidden)' : value);
    return { path, before: hide(before), after: hide(after) };
  }

  /** Call it once every Secret has been learnt. */
  hide(text: string): string {
    if (text.length < shortest) return text;
    const hidden =
      this.#hidden.get(text) ??
      hideSecrets(
        text,
        [...this.#values].filter((value) => text.includes(value)),
      );
    this.#hidden.set(text, hidden);
    return hidden;
  }

  #hideAll(value: unknown): unknown {
    if (typeof value === 'string') return this.hide(value);
    if (Array.isArray(value)) return value.map((item) => this.#hideAll(item));
    return isJsonObject(value)
      ? Object.fromEntries(Object.entries(value).map(([name, field]) => [name, this.#hideAll(field)]))
      : value;
  }
}
