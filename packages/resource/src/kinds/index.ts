export * from './generated/built-in.js';
export type { IntOrString, MicroTime, Quantity } from './scalars.js';
export type { Condition } from '../conditions.js';
export type { ManagedFieldsEntry, ObjectMeta, OwnerReference } from '../object.js';
