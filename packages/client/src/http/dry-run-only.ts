// The last line of defence of a plan. It looks only at what is about to be sent, whoever asked for it.
import type { HttpRequest } from './transport.js';

/**
 * Ends the plan for one object at a step that has no dry run. The plan shows the message, and counts it as a change.
 *
 * @example
 * if (context.dryRun) throw new DryRunError('The bucket would be created in the cloud');
 */
export class DryRunError extends Error {
  override readonly name = 'DryRunError';
}

let plansInProcess = 0;

/**
 * Limits every connection of this process to reads and dry runs, until the returned function is called. That
 * includes those which an operator opens by itself, and a manager that was not given the plan's options.
 */
export function forbidStoring(): () => void {
  plansInProcess++;
  return () => {
    plansInProcess--;
  };
}

export function isStoringForbidden(): boolean {
  return plansInProcess > 0;
}

/** These pass a request on to a container or a node, which knows nothing of dry runs. */
const passedOn =
  /^\/api\/v1\/(namespaces\/[^/]+\/(pods|services)|nodes)\/[^/]+\/(exec|attach|portforward|proxy)\b/;

export function assertHarmless({ method, path, query, body = '{}', action }: HttpRequest): void {
  // The server reads the options of a delete from its body alone.
  const dryRun =
    method === 'DELETE' ? String((JSON.parse(body) as { dryRun?: string[] }).dryRun) : query?.dryRun;
  if (passedOn.test(path) || (method !== 'GET' && dryRun !== 'All'))
    throw new DryRunError(`Cannot ${action} in a plan, which sends only reads and dry runs.`);
}
