import type { KubeObject, ObjectMeta } from '../object.js';

type Section<T> = Extract<keyof T, 'spec' | 'status'>;

/**
 * What a converter is given: a copy of an object, which may not have been stored yet.
 *
 * @example
 * const toHub = ({ spec, status }: ConversionInput<DiskV1>): ConversionOutput<DiskV2> => …
 */
export type ConversionInput<T> = Pick<T, Section<T>> & { metadata: ObjectMeta };

/**
 * What a converter returns. `status` has to be named even when it is undefined, so that it is not forgotten.
 * Labels or annotations, if given, replace the object's.
 *
 * @example
 * const output: ConversionOutput<DiskV2> = { spec: { bytes: 1024 }, status: undefined };
 */
export type ConversionOutput<T> = { [Name in Section<T>]: T[Name] } & {
  metadata?: Pick<ObjectMeta, 'labels' | 'annotations'>;
};

/**
 * Converts between one version and the hub. Both functions are pure and synchronous.
 *
 * @example
 * const v1: Converters<DiskV1, DiskV2> = {
 *   toHub: ({ spec, status }) => ({ spec: { size: spec.gigabytes }, status }),
 *   fromHub: ({ spec, status }) => ({ spec: { gigabytes: spec.size }, status }),
 * };
 */
export interface Converters<Spoke, Hub> {
  toHub: (object: ConversionInput<Spoke>) => ConversionOutput<Hub>;
  fromHub: (object: ConversionInput<Hub>) => ConversionOutput<Spoke>;
}

/** `Converters`, once the versions' types are out of sight. */
export type UntypedConverters = Record<'toHub' | 'fromHub', (object: KubeObject) => unknown>;
