export type { CrdSource } from './crds.js';
export { eventually, type EventuallyOptions } from './eventually.js';
export { TestEnvironment, type RunOptions, type TestEnvironmentOptions } from './test-environment.js';
export { readCrds } from './manifests/read-crds.js';
