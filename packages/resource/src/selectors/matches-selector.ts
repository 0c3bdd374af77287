import { matchesLabels } from './label-matching.js';
import { parseLabels, type LabelSelection } from './labels.js';

/**
 * Whether the server would select an object with these labels. An empty selector matches all, and an absent one
 * nothing, as in Kubernetes' own specs.
 *
 * @example
 * matchesSelector(budget.spec.selector, pod.metadata.labels);
 */
export function matchesSelector(
  selector: LabelSelection | null | undefined,
  labels: Readonly<Record<string, string>> | undefined,
): boolean {
  return selector !== undefined && selector !== null && matchesLabels(parseLabels(selector), labels);
}
