export type { Binaries } from './binaries/binaries.js';
export { findBinaries } from './binaries/find-binaries.js';
export { ControlPlane } from './control-plane.js';
export { writeKubeconfig } from './kubeconfig.js';
export type { FaultRelay } from './relay/fault-relay.js';
export type { DelayOptions, FailOptions, Fault, FaultOptions } from './relay/faults.js';
export type { RequestMatch } from './relay/match.js';
export { Relay } from './relay/relay.js';
export { writeVerbs, type RelayedRequest } from './relay/relayed-request.js';
