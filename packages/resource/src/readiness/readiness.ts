import { findCondition, isConditionTrue } from '../conditions.js';
import { groupOf } from '../kind.js';
import type { KubeObject } from '../object.js';
import { describeObject } from '../owner.js';
import { builtInRules } from './built-in-rules.js';
import { failed, inProgress, type Finding } from './finding.js';

/** How far an object has come, in the terms of kstatus. */
export interface Readiness {
  /** `'Current'` means ready. */
  status: 'Current' | 'InProgress' | 'Failed' | 'Terminating';
  /** One CamelCase word, for a condition. */
  reason: string;
  /** Names the object, for a condition. */
  message: string;
}

interface Observed extends KubeObject {
  status?: {
    observedGeneration?: number;
    conditions?: {
      type: string;
      status: string;
      reason?: string;
      message?: string;
      observedGeneration?: number;
    }[];
  };
}

/**
 * Says whether an object of any kind is ready, by the rules of kstatus.
 *
 * @example
 * const { status, reason, message } = computeReadiness(await own(deployment));
 * setCondition({ type: 'Ready', status: status === 'Current' ? 'True' : 'False', reason, message });
 */
export function computeReadiness(object: KubeObject): Readiness {
  const rule = builtInRules.get(`${object.kind}.${groupOf(object)}`) ?? checkReadyCondition;
  const finding = checkAnyKind(object) ?? rule(object as never);
  const { status, reason, detail } = finding ?? { status: 'Current', reason: 'Ready', detail: '' };
  const subject = describeObject(object);
  return { status, reason, message: finding ? `${subject}: ${detail}` : `${subject} is ready` };
}

function checkAnyKind(object: Observed): Finding | undefined {
  if (object.metadata.deletionTimestamp)
    return { status: 'Terminating', reason: 'Terminating', detail: 'it is being deleted' };
  const outdated = checkGeneration(object, object.status?.observedGeneration);
  if (outdated) return outdated;
  for (const [type, report] of [
    ['Reconciling', inProgress],
    ['Stalled', failed],
  ] as const) {
    const { reason, message } = findCondition(object, type) ?? {};
    if (isConditionTrue(object, type))
      return report(reason || type, message || `its ${type} condition is true`);
  }
  return undefined;
}

function checkReadyCondition(object: Observed): Finding | undefined {
  const ready = findCondition(object, 'Ready');
  const outdated = checkGeneration(object, ready?.observedGeneration);
  if (outdated || !ready || ready.status === 'True') return outdated;
  return inProgress(ready.reason || 'NotReady', ready.message || `its Ready condition is ${ready.status}`);
}

function checkGeneration({ metadata: { generation } }: KubeObject, observed: unknown): Finding | undefined {
  // Some controllers write it as a string, or write a hash there.
  const isComparable = /^-?\d+$/.test(String(observed)) && generation !== undefined;
  if (!isComparable || Number(observed) === generation) return undefined;
  return inProgress('LatestGenerationNotObserved', 'its controller has yet to see the latest change');
}
