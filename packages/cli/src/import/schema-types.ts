import type { JSONSchemaProps as Schema } from '@keelson/resource/kinds';
import { formatUnion, type Interface, type Member, type Union } from './interfaces.js';
import type { Names } from './names.js';
import { sortedEntries, sortedJson } from './sorted.js';
import { pascalCase, stringLiteral } from './text.js';

/** The two forms of a value. They differ where the server fills in a default. */
interface Forms<T> {
  stored: T;
  draft: T;
}

const both = <T>(value: T): Forms<T> => ({ stored: value, draft: value });

const mapForms = ({ stored, draft }: Forms<Union>, change: (type: Union) => Union): Forms<Union> => ({
  stored: change(stored),
  draft: change(draft),
});

const hasDefault = (schema: Schema): boolean => (schema.default ?? undefined) !== undefined;

const identityFields = ['apiVersion', 'kind', 'metadata'];

/** Turns a structural schema into flat interfaces, each named after its path. */
export class SchemaTypes {
  /** Parents come before their children. */
  readonly #declared: Interface[][] = [];
  readonly #names: Names;
  readonly #objectMeta: string;
  readonly #shadowsRecord: boolean;

  constructor(names: Names, { objectMeta, shadowsRecord }: { objectMeta: string; shadowsRecord: boolean }) {
    this.#names = names;
    this.#objectMeta = objectMeta;
    this.#shadowsRecord = shadowsRecord;
  }

  get interfaces(): Interface[] {
    return this.#declared.flat();
  }

  /** All the members of the draft form, and those that the stored form narrows. */
  members(schema: Schema, owner: string, isResource: boolean): Forms<Member[]> {
    const required = new Set(schema.required);
    const members: Forms<Member[]> = { stored: [], draft: [] };
    for (const [name, field] of sortedEntries(schema.properties ?? {})) {
      if (isResource && identityFields.includes(name)) continue;
      const { stored, draft } =
        name === 'metadata' && isBareObject(field)
          ? both([this.#objectMeta])
          : this.#type(field, owner + (pascalCase(name) || 'Field'));
      const isFilled = hasDefault(field);
      const doc = [field.description?.trim(), isFilled && `Default: \`${sortedJson(field.default)}\`.`];
      const isOptional = isFilled || !required.has(name);
      members.draft.push({ name, type: draft, isOptional, doc: doc.filter(Boolean).join('\n\n') });
      if (isFilled || formatUnion(stored) !== formatUnion(draft)) {
        members.stored.push({ name, type: stored, isOptional: isOptional && !isFilled });
      }
    }
    return members;
  }

  #type(schema: Schema, name: string): Forms<Union> {
    return mapForms(this.#nonNull(schema, name), (type) =>
      schema.nullable && !type.includes('unknown') ? [...type, 'null'] : type,
    );
  }

  #nonNull(schema: Schema, name: string): Forms<Union> {
    if (schema['x-kubernetes-int-or-string']) return both(scalar(schema, ['number', 'string']));
    switch (schema.type) {
      case 'string':
      case 'boolean':
        return both(scalar(schema, [schema.type]));
      case 'integer':
      case 'number':
        return both(scalar(schema, ['number']));
      case 'array':
        return mapForms(this.#type(schema.items ?? {}, name), (items) => [{ items }]);
      case 'object':
        return this.#object(schema, name);
      default:
        return both(['unknown']);
    }
  }

  #object(schema: Schema, wanted: string): Forms<Union> {
    const isResource = schema['x-kubernetes-embedded-resource'] === true;
    if (!isResource && Object.keys(schema.properties ?? {}).length === 0) return this.#record(schema, wanted);

    const name = this.#names.claim(wanted);
    const slot: Interface[] = [];
    this.#declared.push(slot);
    const { stored, draft } = this.members(schema, name, isResource);
    const identity: Member[] = [
      { name: 'apiVersion', type: ['string'], isOptional: false },
      { name: 'kind', type: ['string'], isOptional: false },
      { name: 'metadata', type: [this.#objectMeta], isOptional: true },
    ];
    const members = isResource ? [...identity, ...draft] : draft;
    const draftName = stored.length > 0 ? `${name}Draft` : name;
    slot.push({ name: draftName, doc: schema.description, members, isOpen: isOpen(schema) });
    if (stored.length > 0) {
      slot.push({ name, base: draftName, doc: 'As stored, with defaults filled in.', members: stored });
    }
    return { stored: [name], draft: [draftName] };
  }

  #record(schema: Schema, name: string): Forms<Union> {
    const { additionalProperties } = schema;
    // The server drops every field of an object that declares none.
    const values =
      typeof additionalProperties === 'object'
        ? this.#type(additionalProperties, name)
        : both([isOpen(schema) ? 'unknown' : 'never']);
    return mapForms(values, (value) => [
      this.#shadowsRecord
        ? `{ [key: string]: ${formatUnion(value)} }`
        : `Record<string, ${formatUnion(value)}>`,
    ]);
  }
}

export function isOpen(schema: Schema): boolean {
  return Boolean(schema['x-kubernetes-preserve-unknown-fields']) || Boolean(schema.additionalProperties);
}

/** controller-gen writes an embedded `ObjectMeta` like this. */
function isBareObject(schema: Schema): boolean {
  return schema.type === 'object' && !schema.properties && !schema.nullable && !isOpen(schema);
}

function scalar(schema: Schema, types: Union): Union {
  const literals = (schema.enum ?? [])
    .filter((value) => types.includes(typeof value))
    .map((value) => (typeof value === 'string' ? stringLiteral(value) : JSON.stringify(value)));
  return literals.length > 0 ? [...new Set(literals)] : types;
}
