export { asReady } from './assumed-readiness.js';
export { Planner } from './planner.js';
export { printPlan } from './print-plan.js';
export type * from './report.js';
