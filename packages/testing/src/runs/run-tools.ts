import type { ClusterAdmin } from '../cluster-admin.js';
import type { CrashSafetyOptions } from '../crash/options.js';
import type { Operators } from '../operators.js';

/** What all runs of one check share. */
export interface RunTools {
  access: ClusterAdmin;
  operators: Operators;
  options: Omit<CrashSafetyOptions, 'scenario' | 'only' | 'skip'>;
}
