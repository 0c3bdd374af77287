import type { CustomResourceDefinitionVersion, JSONSchemaProps } from '../kinds/index.js';
import type { ResourceVersion } from '../resource-types.js';
import type { PrinterColumn } from '../version-options.js';
import { resolvePath } from './paths.js';

const age: PrinterColumn = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };

/** The field types that each type of column can show. For any other, the server leaves the cell empty. */
const shownTypes: Record<PrinterColumn['type'], string[] | undefined> = {
  string: undefined,
  integer: ['integer', 'number'],
  number: ['integer', 'number'],
  boolean: ['boolean'],
  date: ['string'],
};

const each = (names: string[], schema: JSONSchemaProps): Record<string, JSONSchemaProps> =>
  Object.fromEntries(names.map((name) => [name, schema]));

/** A CRD leaves `metadata` undescribed, but columns may point into it. */
const metadata: JSONSchemaProps = {
  type: 'object',
  properties: {
    ...each(['name', 'generateName', 'namespace', 'uid', 'resourceVersion'], { type: 'string' }),
    ...each(['creationTimestamp', 'deletionTimestamp'], { type: 'string' }),
    ...each(['generation', 'deletionGracePeriodSeconds'], { type: 'integer' }),
    ...each(['labels', 'annotations'], { type: 'object', additionalProperties: { type: 'string' } }),
    ...each(['finalizers', 'ownerReferences', 'managedFields'], {
      type: 'array',
      items: { 'x-kubernetes-preserve-unknown-fields': true },
    }),
  },
};

function assertPaths(version: ResourceVersion, root: JSONSchemaProps, kind: string): void {
  const object = { ...root, properties: { ...root.properties, metadata } };
  const check = (option: string, path: string, types: string[] | undefined, mayBeUntyped = false): void => {
    const fail = (problem: string): never => {
      throw new TypeError(`${kind} ${option}: the path ${path} does not fit the schema: ${problem}.`);
    };
    const { type } = resolvePath(object, path, fail);
    if (!types || (type === undefined ? mayBeUntyped : types.includes(type))) return;
    const found = type === undefined ? 'no single type' : `the type ${type}`;
    fail(`the field has ${found}. Point to one of type ${types.join(' or ')}`);
  };
  const { printerColumns = [], selectableFields = [], scale } = version;
  for (const { name, type, jsonPath } of printerColumns) {
    check(`printerColumns "${name}"`, jsonPath, shownTypes[type], true);
  }
  for (const path of selectableFields) check('selectableFields', path, ['string', 'integer', 'boolean']);
  if (!scale) return;
  check('scale.specReplicasPath', scale.specReplicasPath, ['integer']);
  check('scale.statusReplicasPath', scale.statusReplicasPath, ['integer']);
  if (scale.labelSelectorPath) check('scale.labelSelectorPath', scale.labelSelectorPath, ['string']);
}

/** The server shows its own Age column only where a CRD has no others. */
function withAge(columns: readonly PrinterColumn[]): PrinterColumn[] {
  const hasAge = columns.some(({ name, jsonPath }) => /^age$/i.test(name) || jsonPath === age.jsonPath);
  return (hasAge ? columns : [...columns, age]).map((column) => ({ ...column }));
}

/** The columns, selectable fields and subresources of a version whose schema is `root`. */
export function convertVersionOptions(
  version: ResourceVersion,
  root: JSONSchemaProps,
  kind: string,
): Partial<CustomResourceDefinitionVersion> {
  assertPaths(version, root, kind);
  const { printerColumns = [], selectableFields = [], scale, status } = version;
  return {
    ...(printerColumns.length > 0 && { additionalPrinterColumns: withAge(printerColumns) }),
    ...(selectableFields.length > 0 && {
      selectableFields: selectableFields.map((jsonPath) => ({ jsonPath })),
    }),
    ...(status && { subresources: { status: {}, ...(scale && { scale: { ...scale } }) } }),
  };
}
