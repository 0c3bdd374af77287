// An entry point of its own, so that an operator which makes no plan loads neither this folder nor the YAML parser.
export { Planner } from './planner.js';
export { printPlan } from './print-plan.js';
