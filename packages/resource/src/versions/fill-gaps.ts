// To work out what an apply removes, the server converts objects from which it has cut the applier's fields,
// required ones and even `spec` included. A converter that trusts its types would fail such an apply.
import { safeParse, type $ZodType, type $ZodTypes } from 'zod/v4/core';
import { clone, getField, isJsonObject, setField } from '../json.js';
import type { KubeObject } from '../object.js';
import type { ResourceVersion } from '../resource-types.js';

/** The least first: the server takes a field that comes back for one that the apply keeps. */
const fillings = [['object'], ['object', 'array', 'record'], undefined];

const emptyValues: Record<string, unknown> = {
  object: {},
  record: {},
  array: [],
  string: '',
  number: 0,
  boolean: false,
};

function unwrap(schema: $ZodType): $ZodTypes {
  const { def } = (schema as $ZodTypes)._zod;
  if (def.type === 'lazy') return unwrap(def.getter());
  return 'innerType' in def ? unwrap(def.innerType) : (schema as $ZodTypes);
}

/** The branch of a discriminated union that `value` names, or else the first. */
function branchOf(schema: $ZodType, value: unknown): $ZodTypes {
  const inner = unwrap(schema);
  const { def } = inner._zod;
  if (def.type !== 'union') return inner;
  const key = 'discriminator' in def ? String(def.discriminator) : '';
  const named = def.options.find((option) =>
    option._zod.propValues?.[key]?.has(getField(value, key) as string),
  );
  const branch = named ?? def.options[0];
  return branch ? branchOf(branch, value) : inner;
}

function fill(schema: $ZodType, given: unknown, types: string[] | undefined): unknown {
  const branch = branchOf(schema, given);
  const { def } = branch._zod;
  let value = given;
  if (value === undefined) {
    if (schema._zod.optout === 'optional' || (types && !types.includes(def.type))) return undefined;
    const byDefault = types ? undefined : safeParse(schema, undefined).data;
    value = clone(byDefault ?? emptyValues[def.type] ?? [...((branch as $ZodType)._zod.values ?? [])][0]);
  }
  if (def.type === 'array' && Array.isArray(value))
    return value.map((item) => fill(def.element, item, types));
  if (!isJsonObject(value) || (def.type !== 'object' && def.type !== 'record')) return value;
  const fields =
    def.type === 'object'
      ? Object.entries(def.shape)
      : Object.keys(value).map((name) => [name, def.valueType] as const);
  const result = { ...value };
  for (const [name, field] of fields) {
    const filled = fill(field, getField(value, name), types);
    if (filled !== undefined) setField(result, name, filled);
  }
  return result;
}

/** Yields `object` with more and more of the fields that its type promises, as empty or default values. */
export function* withGapsFilled(
  object: KubeObject,
  { spec, status }: ResourceVersion,
): Generator<KubeObject> {
  const reported = getField(object, 'status');
  for (const types of fillings) {
    yield {
      ...object,
      ...(spec && { spec: fill(spec, getField(object, 'spec'), types) }),
      ...(status && reported !== undefined && { status: fill(status, reported, types) }),
    };
  }
}
