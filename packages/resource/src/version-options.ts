/**
 * A column of `kubectl get`.
 *
 * @example
 * const column: PrinterColumn = { name: 'Replicas', type: 'integer', jsonPath: '.spec.replicas' };
 */
export interface PrinterColumn {
  name: string;
  /** A `date` is shown as an age. */
  type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  /** Such as `.spec.replicas` or `.status.conditions[?(@.type=="Ready")].status`. */
  jsonPath: string;
  description?: string;
  /** A hint for clients, such as `byte`. */
  format?: 'int32' | 'int64' | 'float' | 'double' | 'byte' | 'date' | 'date-time' | 'password';
  /** Above 0, the column is shown only with `-o wide`. Default: 0. */
  priority?: number;
}

/**
 * The fields behind the `/scale` subresource.
 *
 * @example
 * scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' }
 */
export interface ScaleOptions {
  /** An integer in `spec`. Give it a default: while it is absent, reading `/scale` fails. */
  specReplicasPath: string;
  /** An integer in `status`. */
  statusReplicasPath: string;
  /** A string, such as `app=web`, that selects the pods. A HorizontalPodAutoscaler needs it. */
  labelSelectorPath?: string;
}

/** The options that each version has for itself. `toCrd` checks their paths against its schemas. */
export interface VersionOptions {
  /** The columns of `kubectl get`. An `Age` column follows them, unless one is among them. */
  printerColumns?: readonly PrinterColumn[] | undefined;
  /** At most 8 paths, such as `.spec.color`, that field selectors may use. Needs Kubernetes 1.31. */
  selectableFields?: readonly string[] | undefined;
  /** Turns the `/scale` subresource on. */
  scale?: ScaleOptions | undefined;
  /** Makes the server warn whoever uses this version: with this text, or for `true` with its own. */
  deprecated?: boolean | string | undefined;
  /** With `false` the version has no URL, but objects stored in it are still converted. Default: true. */
  served?: boolean | undefined;
}
