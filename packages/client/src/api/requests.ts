import type { KindRef, KubeObject, ObjectMeta } from '@keelson/resource';
import { eitherSignal, type Signal } from '@keelson/timing';
import { assertSegment, type Flow } from '@keelson/transport';
import type { Backend, WriteRequest } from '../backend.js';
import type { Connection } from '../open-connection.js';
import { jsonPatchType, type Patch } from '../patch/patch.js';
import type { ApiResource } from '../rest/discovery.js';
import { describeTarget, type Target } from '../rest/target.js';
import { findAmbientGuard } from './ambient-guard.js';
import { findUnsafeNumber } from './bodies.js';
import type { ApplyOptions, RequestOptions, WriteOptions } from './options.js';

/** All that tells one `Client` from another. A view, such as `dryRun()`, is a client with other settings. */
export interface ClientSettings extends Flow {
  connection: Connection;
  /** The request chain, which ends in the connection's. Default: the connection's alone. */
  backend?: Backend | undefined;
  /** Default: the connection's. */
  fieldManager?: string;
  /** Aborts every call, beside the call's own signal. */
  signal?: Signal;
  /** Runs just before each write is sent, retries included. What it throws stops the write. */
  guard?: (() => void) | undefined;
  dryRun?: boolean;
  /** The only namespace that may be addressed. */
  namespace?: string;
  forceStatusApply?: boolean;
  /** Whether `close` closes the connection. A manager closes its own. */
  ownsConnection?: boolean;
}

export function chainFor({ connection, backend }: ClientSettings): Backend {
  return backend ?? connection.backend;
}

export function signalFor(
  settings: ClientSettings,
  { signal }: { signal?: Signal | undefined },
): Signal | undefined {
  return signal && settings.signal ? eitherSignal(signal, settings.signal) : (signal ?? settings.signal);
}

export function defaultNamespace(settings: ClientSettings): string {
  return settings.namespace ?? settings.connection.config.namespace;
}

/** The objects of a kind in one namespace, or in all when `namespace` is absent. */
export async function collectionTarget(
  settings: ClientSettings,
  kind: KindRef<KubeObject>,
  namespace: string | undefined,
  options: RequestOptions,
): Promise<Target> {
  const resource = await resolveKind(settings, kind, namespace, options);
  return resource.namespaced
    ? { resource, namespace: limitNamespace(settings, resource, namespace) }
    : { resource };
}

/** One object. Only a create may leave the name to `generateName`. */
export async function objectTarget(
  settings: ClientSettings,
  kind: KindRef<KubeObject>,
  { name, namespace }: Pick<ObjectMeta, 'name' | 'namespace'>,
  options: RequestOptions & { nameless?: boolean },
): Promise<Target> {
  if (!options.nameless)
    assertSegment(`The name of the ${(kind as KindRef | undefined)?.kind ?? 'object'}`, name);
  const resource = await resolveKind(settings, kind, namespace, options);
  if (!resource.namespaced) return { resource, name };
  return {
    resource,
    namespace: limitNamespace(settings, resource, namespace) ?? defaultNamespace(settings),
    name,
  };
}

function resolveKind(
  settings: ClientSettings,
  kind: KindRef<KubeObject>,
  namespace: string | undefined,
  options: RequestOptions,
): Promise<ApiResource> {
  if (namespace !== undefined && namespace !== '') assertSegment('The namespace', namespace);
  return settings.connection.discovery.resolve(kind, signalFor(settings, options));
}

function limitNamespace(
  { namespace: limit }: ClientSettings,
  { plural }: ApiResource,
  namespace: string | undefined,
): string | undefined {
  if (namespace && limit !== undefined && namespace !== limit) {
    throw new RangeError(
      `This client is limited to namespace ${limit}, and was asked for ${plural} in ${namespace}. Use the client that it was made from.`,
    );
  }
  return namespace || limit;
}

type Write = Pick<
  WriteRequest,
  'verb' | 'body' | 'contentType' | 'uid' | 'resourceVersion' | 'wasRead' | 'labels' | 'fields'
>;

/** Which object the caller's copy was read from, and at which version. */
export type CopyIdentity = Pick<WriteRequest, 'uid' | 'resourceVersion'>;

/** `write.body` has to be a private copy. It is not copied again. */
export function sendWrite(
  settings: ClientSettings,
  target: Target,
  write: Write,
  options: ApplyOptions,
): Promise<KubeObject> {
  const unsafe = findUnsafeNumber(write.body, target.resource.group === 'apiextensions.k8s.io');
  if (unsafe) {
    const problem =
      typeof unsafe.value === 'bigint' || !Number.isFinite(unsafe.value)
        ? 'JSON cannot hold it. Give a finite number.'
        : 'an integer beyond 2^53 may have been rounded. Patch only the fields that you change, or store it as a string.';
    throw new RangeError(
      `Cannot ${write.verb} ${describeTarget(target)}: ${unsafe.path.replace(/^\./, '')} is ${String(unsafe.value)}, and ${problem}`,
    );
  }
  return chainFor(settings).write({
    resource: target.resource,
    namespace: target.namespace,
    name: target.name,
    subResource: target.subResource,
    verb: write.verb,
    body: write.body,
    contentType: write.contentType,
    uid: write.uid,
    resourceVersion: write.resourceVersion,
    wasRead: write.wasRead,
    labels: write.labels,
    fields: write.fields,
    dryRun: settings.dryRun || options.dryRun,
    fieldManager: options.fieldManager ?? settings.fieldManager ?? settings.connection.fieldManager,
    fieldValidation: options.fieldValidation,
    force: options.force,
    guard: settings.guard ?? findAmbientGuard(),
    flow: settings,
    signal: signalFor(settings, options),
  });
}

/** Resolves to `undefined` when the patch is empty and nothing was sent. */
export async function sendPatch(
  settings: ClientSettings,
  target: Target,
  { object, patch, ...identity }: { object: KubeObject; patch: Patch<never> } & CopyIdentity,
  options: WriteOptions,
): Promise<KubeObject | undefined> {
  if (typeof (patch as Partial<Patch> | undefined)?.render !== 'function') {
    throw new TypeError(
      `Cannot patch ${describeTarget(target)}: that is not a patch. Make one with mergeFrom, mergePatch, strategicMergePatch or jsonPatch.`,
    );
  }
  const body = await patch.render({
    object,
    target,
    connection: settings.connection,
    signal: signalFor(settings, options),
  });
  if (!body) return undefined;
  // `mergeFrom` renders a JSON patch when a merge patch cannot express the change.
  const contentType = Array.isArray(body) ? jsonPatchType : patch.contentType;
  return sendWrite(settings, target, { verb: 'patch', body, contentType, ...identity }, options);
}
