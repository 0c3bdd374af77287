import type { $ZodCheck } from 'zod/v4/core';
import { isVisibleToCel, withRules } from '../crd/cel.js';
import type { Place } from '../crd/place.js';
import { clone } from '../json.js';
import type { JSONSchemaProps } from '../kinds/index.js';
import { crdCheck } from './crd-check.js';

/**
 * How the server reports a broken rule, and when it runs it.
 *
 * @example
 * celRule('self.min <= self.max', { message: 'must not exceed max', fieldPath: '.min' });
 */
export interface CelRuleOptions {
  /** One line. Default: the rule itself. */
  message?: string;
  /** A CEL expression that gives the message. */
  messageExpression?: string;
  /** The field to blame, from where the rule stands, such as `.min`. */
  fieldPath?: string;
  /** Default: `'FieldValueInvalid'`. */
  reason?: 'FieldValueInvalid' | 'FieldValueForbidden' | 'FieldValueRequired' | 'FieldValueDuplicate';
  /** Runs the rule even without an old value, and makes `oldSelf` a CEL optional. Default: false. */
  optionalOldSelf?: boolean;
}

/**
 * What `immutable` takes.
 *
 * @example
 * z.string().optional().check(immutable({ onceSet: true }));
 */
export interface ImmutableOptions {
  /** Lets an absent field be set later, once. Default: false, but always true in `status`. */
  onceSet?: boolean;
}

function assertVisible(schema: JSONSchemaProps, what: string, place: Place): void {
  if (!isVisibleToCel(schema))
    place.refuse(`${what} on a value of unknown type`, 'Give it a type, such as z.looseObject({})');
}

/**
 * A rule in the Common Expression Language, in which `self` is the value and `oldSelf` is the value before
 * the write. The server runs it; zod does not.
 *
 * @example
 * z.object({ min: z.int(), max: z.int() }).check(celRule('self.min <= self.max', 'min must not exceed max'));
 */
export function celRule(rule: string, options: string | CelRuleOptions = {}): $ZodCheck<unknown> {
  const given = typeof options === 'string' ? { message: options } : options;
  return crdCheck((schema, place) => {
    assertVisible(schema, 'a CEL rule', place);
    if (rule.trim() === '') place.refuse('an empty CEL rule', "Give an expression such as 'self > 0'");
    if (/[\r\n]/.test((given.message ?? rule).trim())) {
      place.refuse('a message of several lines', 'Give celRule() a message of one line');
    }
    return withRules(schema, [{ rule, ...clone(given) }]);
  });
}

/**
 * Has the server refuse any change to a field after the object is created, adding or removing it included.
 *
 * @example
 * z.object({ storageClass: z.string().check(immutable()) });
 */
export function immutable({ onceSet = false }: ImmutableOptions = {}): $ZodCheck<unknown> {
  return crdCheck((schema, place) => {
    assertVisible(schema, 'immutable()', place);
    return { ...schema, immutable: onceSet ? 'onceSet' : 'always' };
  });
}
