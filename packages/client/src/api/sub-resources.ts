import type { KubeObject, Stored, StoredObject } from '@keelson/resource';
import type {
  Binding,
  CertificateSigningRequest,
  Eviction,
  Namespace,
  Pod,
  Scale,
  ServiceAccount,
  Status,
  TokenRequest,
} from '@keelson/resource/kinds';
import type { Patch, Patched } from '../patch/patch.js';
import type { ApplyOptions, RequestOptions, StatusApplyOptions, WriteOptions } from './options.js';

/** What to send, where that is not the object that says where to send it. */
export interface BodyOption<Body> {
  body?: Body | undefined;
}

/** Enough of a `T` to find it. */
type Reference<T extends KubeObject> = KubeObject & Pick<T, 'kind'>;

/** `Shape` with every field optional, and with `never` for the fields of `Given` that it lacks. */
type Checked<Given, Shape> = unknown extends Shape
  ? unknown
  : Shape extends readonly (infer Item)[]
    ? readonly Checked<NonNullable<Given> extends readonly (infer GivenItem)[] ? GivenItem : unknown, Item>[]
    : Shape extends object
      ? { [Name in keyof Shape]?: Checked<FieldOf<NonNullable<Given>, Name>, Shape[Name]> } & {
          [Name in Exclude<keyof NonNullable<Given>, keyof Shape | number>]?: never;
        }
      : Shape;

type FieldOf<T, Name> = Name extends keyof T ? T[Name] : unknown;

/** Holds the `status` that was given against the one that the kind declares. */
type WithCheckedStatus<T> = T &
  NoInfer<{ status?: Checked<FieldOf<T, 'status'>, FieldOf<Stored<T>, 'status'>> }>;

/** Writes `status`, which the main endpoint of a kind with this subresource ignores. */
export interface StatusClient {
  /** Reads the whole object, from the server, with the right to `<plural>/status` alone. */
  get<T extends KubeObject>(object: T, options?: RequestOptions): Promise<Stored<T>>;
  /** Replaces the whole status. */
  update<T extends KubeObject>(
    object: WithCheckedStatus<T>,
    options?: WriteOptions & BodyOption<NoInfer<Stored<T>>>,
  ): Promise<Stored<T>>;
  patch<T extends KubeObject>(
    object: T,
    patch: Patch<NoInfer<Patched<T>>>,
    options?: WriteOptions & BodyOption<NoInfer<Stored<T>>>,
  ): Promise<Stored<T>>;
  /** Sends the object's identity and `status`, as the field manager's whole intent for the status. */
  apply<T extends KubeObject>(
    object: WithCheckedStatus<T>,
    options?: StatusApplyOptions & BodyOption<NoInfer<Stored<T>>>,
  ): Promise<Stored<T>>;
}

/** A Scale to send. Its apiVersion, kind and name are filled in. */
type ScaleBody = Partial<Omit<Scale, 'metadata'> & KubeObject>;

/** The replica count of any kind that has one. At zero a Scale reads `spec: {}`. */
export interface ScaleClient {
  get(object: KubeObject, options?: RequestOptions): Promise<Scale>;
  update(object: KubeObject, options: WriteOptions & { body: ScaleBody }): Promise<Scale>;
  /** With `mergeFrom(scale)`, pass the changed Scale as `body`. */
  patch(
    object: KubeObject,
    patch: Patch<Scale>,
    options?: WriteOptions & BodyOption<ScaleBody>,
  ): Promise<Scale>;
  apply(object: KubeObject, options: ApplyOptions & { body: ScaleBody }): Promise<Scale>;
}

/** A subresource that takes and returns its parent, and stores a part of it that the main endpoint does not. */
export interface PartClient<T extends KubeObject> {
  get(object: Reference<T>, options?: RequestOptions): Promise<T>;
  update(object: T, options?: WriteOptions & BodyOption<T>): Promise<T>;
  patch(object: Reference<T>, patch: Patch<T>, options?: WriteOptions & BodyOption<T>): Promise<T>;
  apply<Given extends Reference<T>>(
    object: Given & NoInfer<Checked<Given, Omit<T, symbol>>>,
    options?: ApplyOptions & BodyOption<Checked<unknown, T>>,
  ): Promise<T>;
}

/** The fields of a `T` that a caller gives. Its apiVersion, kind and name are filled in. */
type Request<T, Names extends keyof T> = Pick<T, Names> & Partial<KubeObject>;

/** The subresources whose types Keelson knows. */
export interface KnownSubResources {
  status: StatusClient;
  scale: ScaleClient;
  eviction: {
    /** Deletes the pod unless a disruption budget forbids it, which `isEvictionBlocked` recognises. */
    create(
      pod: Reference<Pod>,
      body?: Request<Eviction, 'deleteOptions'>,
      options?: WriteOptions,
    ): Promise<Status>;
  };
  binding: {
    /** Assigns the pod to a node. */
    create(pod: Reference<Pod>, body: Request<Binding, 'target'>, options?: WriteOptions): Promise<Status>;
  };
  token: {
    /** Issues a token for the account. */
    create(
      account: Reference<ServiceAccount>,
      body?: { spec?: Partial<TokenRequest['spec']> } & Partial<KubeObject>,
      options?: WriteOptions,
    ): Promise<TokenRequest & Required<Pick<TokenRequest, 'status'>>>;
  };
  approval: PartClient<CertificateSigningRequest>;
  ephemeralcontainers: PartClient<Pod>;
  resize: PartClient<Pod>;
  finalize: Pick<PartClient<Namespace>, 'update'>;
}

type Unstructured = StoredObject & Record<string, unknown>;

/** Without its target type: `Patch<never>` would make `mergePatch` infer a body that nothing fits. */
type AnyPatch = Omit<Patch, symbol>;

/** Any subresource. Name the result's type, as in `get<Report>(object)`. */
export interface SubResourceClient {
  get<Result = Unstructured>(object: KubeObject, options?: RequestOptions): Promise<Result>;
  create<Result = Unstructured>(object: KubeObject, body?: object, options?: WriteOptions): Promise<Result>;
  update<Result = Unstructured>(
    object: KubeObject,
    options?: WriteOptions & BodyOption<object>,
  ): Promise<Result>;
  patch<Result = Unstructured>(
    object: KubeObject,
    patch: AnyPatch,
    options?: WriteOptions & BodyOption<object>,
  ): Promise<Result>;
  apply<Result = Unstructured>(
    object: KubeObject,
    options?: ApplyOptions & BodyOption<object>,
  ): Promise<Result>;
}
