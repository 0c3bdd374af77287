export type { Binaries } from './binaries/binaries.js';
export { findBinaries, type FindBinariesOptions } from './binaries/find-binaries.js';
export type { KeyPair } from './certificate-authority.js';
export { ControlPlane, type ControlPlaneOptions, type KubeconfigOptions } from './control-plane.js';
export type { Fault, FaultOptions } from './relay/faults.js';
export type { Match } from './relay/match.js';
export { Relay, type RelayOptions } from './relay/relay.js';
export { writeVerbs, type RelayedRequest, type Verb } from './relay/relayed-request.js';
export type { FailOptions } from './relay/status.js';
