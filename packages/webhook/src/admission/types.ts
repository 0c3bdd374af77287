import type { Client, Logger } from '@keelson/client';
import type { KubeObject, ObjectMeta, Without } from '@keelson/resource';
import type { Binding, Eviction, Scale, TokenRequest } from '@keelson/resource/kinds';

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE';

/** Who made the request. */
export interface UserInfo {
  username: string;
  uid?: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

/** The request that a webhook is asked about. Its members can be destructured. */
export interface AdmissionContext {
  readonly operation: Operation;
  /** Of the object that is written, or whose subresource is. `name` is absent while `generateName` is unresolved. */
  readonly key: { namespace?: string; name?: string };
  readonly user: UserInfo;
  /** Whether nothing will be stored. Then have no effect outside the cluster either. */
  readonly dryRun: boolean;
  /** The manager's client. In a dry run, its writes are dry runs too. */
  readonly client: Client;
  readonly log: Logger;
  /** Aborts when the API server stops waiting. */
  readonly signal: AbortSignal;
}

/** The request that a mutating webhook is asked about. */
export interface MutationContext<T> extends AdmissionContext {
  /** The stored object, in an update. */
  readonly oldObject: T | undefined;
}

/** What is wrong with one field. kubectl prints it as it does the server's own. */
export interface FieldError {
  /** Such as `spec.replicas` or `spec.ports[0].name`. */
  field: string;
  message: string;
  /** Shown to the user, so leave out a secret one. */
  value?: unknown;
  /** Default: `'Invalid'`. */
  type?: 'Invalid' | 'Required' | 'Forbidden' | 'NotSupported' | 'Duplicate' | 'NotFound' | undefined;
}

/** Nothing, or warnings alone, admits the request. */
export type Verdict =
  | {
      /** Any entry refuses the request, with 422. */
      errors?: readonly FieldError[] | undefined;
      /** Refuses the request for a reason that is no field's, with 403. */
      deny?: string | undefined;
      /** The HTTP code for `deny`. With 429, `kubectl drain` tries an eviction again. Default: 403. */
      code?: number | undefined;
      /** Shown to the user, whether or not the request is admitted. */
      warnings?: readonly string[] | undefined;
    }
  // eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a method that returns nothing has to fit
  | void;

/** A `T` on its way to the server's checks: it has its defaults, and perhaps no name or uid yet. */
export type Unsaved<T> = Without<T, 'metadata'> & { metadata: ObjectMeta };

interface Bodies {
  scale: Scale;
  eviction: Eviction;
  binding: Binding;
  token: TokenRequest;
}

/** What a webhook on that subresource of a `T` is given. */
export type BodyOf<T extends KubeObject, SubResource> = SubResource extends keyof Bodies
  ? Bodies[SubResource]
  : T;
