const operators = ['In', 'NotIn', 'Exists', 'DoesNotExist', 'GreaterThan', 'LessThan'] as const;

/** One term of a label selector. `a=b` is `In` with one value, and `a!=b` is `NotIn`. */
export interface Requirement {
  readonly key: string;
  readonly operator: (typeof operators)[number];
  readonly values: readonly string[];
}

const namePattern = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const prefixPattern = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const nameRule = 'at most 63 letters, digits, "-", "_" or ".", with a letter or digit at each end';

/** Reads a label as the server does for `>` and `<`: as a 64-bit integer. */
export function parseInteger(text: string | undefined): bigint | undefined {
  if (text === undefined || !/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

function assertKey(key: unknown): asserts key is string {
  if (typeof key === 'string') {
    const slash = key.indexOf('/');
    if (namePattern.test(key.slice(slash + 1)) && (slash < 0 || prefixPattern.test(key.slice(0, slash))))
      return;
  }
  throw new TypeError(
    `Invalid label key ${JSON.stringify(key)}. Use ${nameRule}, after an optional prefix such as "example.com/".`,
  );
}

function checkValue(key: string, value: unknown): string {
  if (typeof value === 'string' && (value === '' || namePattern.test(value))) return value;
  throw new TypeError(
    `Invalid value ${JSON.stringify(value)} for the label "${key}". Use a string that is empty or has ${nameRule}.`,
  );
}

/** Every requirement is made here, so none holds text that would be read as selector syntax. */
export function makeRequirement(
  key: unknown,
  operator: Requirement['operator'],
  values: readonly unknown[] = [],
): Requirement {
  assertKey(key);
  const checked = [...new Set(values.map((value) => checkValue(key, value)))].sort();
  const refuse = (rule: string): never => {
    throw new TypeError(`${operator} on the label "${key}" ${rule}, but has ${JSON.stringify(values)}.`);
  };
  if (operator === 'In' || operator === 'NotIn') {
    if (checked.length === 0) refuse('needs at least one value');
  } else if (operator === 'Exists' || operator === 'DoesNotExist') {
    if (checked.length > 0) refuse('takes no values');
  } else if (!operators.includes(operator)) {
    throw new TypeError(`Unknown operator ${JSON.stringify(operator)}. Use one of ${operators.join(', ')}.`);
  } else if (checked.length !== 1 || parseInteger(checked[0]) === undefined) {
    refuse('needs one whole number');
  }
  return { key, operator, values: checked };
}
