export type { CrdSource } from './crds.js';
export { eventually, type EventuallyOptions } from './eventually.js';
export { assertRoundTrips, type RoundTripOptions } from './round-trip/assert-round-trips.js';
export { TestEnvironment, type RunOptions, type TestEnvironmentOptions } from './test-environment.js';
export { readCrds } from './manifests/read-crds.js';
export { WebhookWiring } from './webhook-wiring.js';
