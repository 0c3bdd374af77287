import { convertSchema } from '@keelson/resource';
import fc from 'fast-check';
import { safeParse, type $ZodType, type $ZodTypes } from 'zod/v4/core';
import { numbersOf, stringsOf } from './scalars.js';

/** Room for an empty list, one item and several, without nested lists growing large. */
const extraItems = 2;

/** Generates values of the schemas of one version, in their stored form. */
export class Generators {
  readonly #subject: string;

  constructor(subject: string) {
    this.#subject = subject;
  }

  of(schema: $ZodType, path: string): fc.Arbitrary<unknown> {
    const values = this.#candidates(schema, path);
    const { type, checks = [] } = schema._zod.def;
    if (checks.length === 0 && !['string', 'number', 'record'].includes(type)) return values;
    // A filter that nothing passes would never end.
    let triesLeft = 2000;
    return values.filter((value) => {
      const fits = safeParse(schema, value).success;
      triesLeft = fits ? Infinity : triesLeft - 1;
      if (triesLeft > 0) return fits;
      throw new Error(
        `Cannot generate ${path} of ${this.#subject}: no value that was tried fits its schema. Give samples and runs: 0.`,
      );
    });
  }

  #candidates(schema: $ZodType, path: string): fc.Arbitrary<unknown> {
    const { def } = (schema as $ZodTypes)._zod;
    switch (def.type) {
      case 'string':
      case 'template_literal':
        return stringsOf(schema, convertSchema(schema, this.#subject, path));
      case 'number':
        return numbersOf(convertSchema(schema, this.#subject, path));
      case 'boolean':
        return fc.boolean();
      case 'null':
      case 'enum':
      case 'literal':
        return fc.constantFrom(...(schema._zod.values ?? []));
      case 'union':
        return fc.oneof(...def.options.map((option) => this.of(option, path)));
      case 'object':
        return this.#objects(def.shape, path);
      case 'array': {
        const { minItems = 0, maxItems = Infinity } = convertSchema(schema, this.#subject, path);
        const maxLength = Math.min(maxItems, minItems + extraItems);
        return fc.array(this.of(def.element, `${path}[*]`), { minLength: minItems, maxLength });
      }
      case 'record': {
        const values = this.of(def.valueType, `${path}[*]`);
        const names = def.keyType._zod.values;
        if (names) return fc.record(Object.fromEntries([...names].map((name) => [String(name), values])));
        const keys = this.of(def.keyType, `the keys of ${path}`)
          .map(String)
          .filter((key) => key !== '__proto__');
        return fc.dictionary(keys, values, { maxKeys: extraItems, noNullPrototype: true });
      }
      case 'nullable':
        return fc.option(this.of(def.innerType, path));
      case 'default':
      case 'prefault':
        return fc.option(this.of(def.innerType, path), { nil: safeParse(schema, undefined).data });
      case 'optional':
      case 'nonoptional':
      case 'readonly':
        return this.of(def.innerType, path);
      case 'lazy':
        return this.of(def.getter(), path);
      default:
        return fc.jsonValue({ maxDepth: 2 });
    }
  }

  #objects(shape: Readonly<Record<string, $ZodType>>, path: string): fc.Arbitrary<unknown> {
    const fields = Object.entries(shape);
    const requiredKeys = fields.filter(([, field]) => field._zod.optout !== 'optional').map(([name]) => name);
    const model = Object.fromEntries(
      fields.map(([name, field]) => [name, this.of(field, `${path}.${name}`)]),
    );
    return fc.record(model, { requiredKeys, noNullPrototype: true });
  }
}
