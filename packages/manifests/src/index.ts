export type { Crd } from './check-crd.js';
export { decodeText } from './decode-text.js';
export { readCrds } from './read-crds.js';
export { stripClusterFields } from './strip-cluster-fields.js';
export { readObjects } from './read-objects.js';
