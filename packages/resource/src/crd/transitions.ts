// The server runs a rule about `oldSelf` only where both the old and the new value exist. So an immutable
// field that may be absent also needs a rule further up, or it could be removed and then set anew.
import type { JSONSchemaProps, ValidationRule } from '../kinds/index.js';
import { celName, fieldPathOf, readsOldSelf, rulesOf, withRules } from './cel.js';
import { refusal, type MarkedSchema } from './place.js';

interface Position {
  kind: string;
  path: string;
  /** Whether the server can pair a new value here with an old one. */
  isPaired: boolean;
}

/** An immutable field, seen from an object above it. */
interface Target {
  names: string[];
  onceSet: boolean;
}

const isAlwaysPresent = (parent: JSONSchemaProps, name: string, field: JSONSchemaProps): boolean =>
  !field.nullable && (field.default !== undefined || (parent.required ?? []).includes(name));

function presenceRule({ names, onceSet }: Target, { kind, path }: Position): ValidationRule {
  const fullPath = [path, ...names].filter(Boolean).join('.');
  const steps = names.map(celName);
  if (steps.includes(undefined)) {
    const what = 'immutable() on an optional field whose path a CEL rule cannot spell';
    throw refusal(kind, fullPath, what, 'Use names of letters and digits');
  }
  // An object is created without a status, so a field there can only ever be set later.
  const mayAdd = onceSet || /^status\b/.test(fullPath);
  const has = (root: string): string =>
    `(${steps.map((_, last) => `has(${[root, ...steps.slice(0, last + 1)].join('.')})`).join(' && ')})`;
  return {
    rule: mayAdd ? `!${has('oldSelf')} || ${has('self')}` : `${has('oldSelf')} == ${has('self')}`,
    message: `is immutable, and cannot be ${mayAdd ? 'removed' : 'added or removed'}`,
    fieldPath: fieldPathOf(names),
  };
}

/** The immutable fields that come and go with `schema`. Items of lists and maps may come and go freely. */
function targetsIn({ immutable, properties = {} }: MarkedSchema, names: string[]): Target[] {
  const own = immutable ? [{ names, onceSet: immutable === 'onceSet' }] : [];
  return [
    ...own,
    ...Object.entries(properties).flatMap(([name, field]) => targetsIn(field, [...names, name])),
  ];
}

/** `isGuarded` says that a rule further up already watches the fields here come and go. */
function visit({ immutable, ...own }: MarkedSchema, position: Position, isGuarded: boolean): JSONSchemaProps {
  const { kind, path, isPaired } = position;
  const schema = withRules(own, immutable ? [{ rule: 'self == oldSelf', message: 'is immutable' }] : []);
  if (!isPaired && rulesOf(schema).some(readsOldSelf)) {
    const what = 'immutable() or oldSelf inside a list that has no keys';
    throw refusal(kind, path, what, "Key the list with .check(listMap('name')), or check the whole list");
  }
  const { items, additionalProperties: values, properties } = schema;
  const element = { ...position, path: `${path}[*]` };
  const isKeyed = schema['x-kubernetes-list-type'] === 'map';
  if (items) return { ...schema, items: visit(items, { ...element, isPaired: isPaired && isKeyed }, false) };
  if (typeof values === 'object') return { ...schema, additionalProperties: visit(values, element, false) };
  if (!properties) return schema;

  const rules: ValidationRule[] = [];
  const fields = Object.entries(properties).map(([name, field]) => {
    const needsGuard = !isGuarded && !isAlwaysPresent(schema, name, field);
    if (needsGuard) rules.push(...targetsIn(field, [name]).map((target) => presenceRule(target, position)));
    const below = { ...position, path: path ? `${path}.${name}` : name };
    return [name, visit(field, below, isGuarded || needsGuard)] as const;
  });
  return withRules({ ...schema, properties: Object.fromEntries(fields) }, rules);
}

/** Turns the marks of `immutable()` into rules, and refuses rules that the server could never run. */
export function withTransitionRules(root: JSONSchemaProps, kind: string): JSONSchemaProps {
  return visit(root, { kind, path: '', isPaired: true }, false);
}
