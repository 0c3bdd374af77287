import { safeParse, type $ZodIssue, type $ZodType } from 'zod/v4/core';
import { serverMayAccept } from './crd/strings.js';

/** As in `spec.ports[0]` or `spec.env["a.b"]`. */
export function formatPath(root: string, path: readonly PropertyKey[]): string {
  return path.reduce<string>((text, step) => {
    if (typeof step === 'string' && /^[A-Za-z_]\w*$/.test(step)) return `${text}.${step}`;
    return `${text}[${typeof step === 'string' ? JSON.stringify(step) : String(step)}]`;
  }, root);
}

/** The server has the last word: an object that it took under the generated CRD must not be held invalid. */
function isDisputed(issue: $ZodIssue): boolean {
  if (issue.code === 'invalid_union') return issue.errors.some((branch) => branch.every(isDisputed));
  return issue.code === 'invalid_format' && serverMayAccept(issue);
}

/** Lists where `spec` departs from its schema, as `path: problem`. Never throws. */
export function validateSpec(schema: $ZodType, spec: unknown): string[] {
  try {
    if (spec === undefined && safeParse(schema, {}).success) return [];
    // Options slow every parse down, so they are left for the objects that fail.
    if (safeParse(schema, spec).success) return [];
    const issues = safeParse(schema, spec, { reportInput: true }).error?.issues ?? [];
    return issues
      .filter((issue) => !isDisputed(issue))
      .map(({ path, message }) => `${formatPath('spec', path)}: ${message}`);
  } catch (error) {
    return [`spec: the schema failed: ${error instanceof Error ? error.message : String(error)}`];
  }
}
