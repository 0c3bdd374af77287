import { assertKind, formatKind, groupOf, type KindRef, type KubeObject } from '@keelson/resource';
import { abortable, shareNextRun, type Signal } from '@keelson/timing';
import { ApiError, KindNotFoundError } from '../errors.js';
import type { Transport } from '../http/transport.js';

interface ApiSubResource {
  /** The kind of body that the subresource takes. For `scale` that is not the parent's kind. */
  apiVersion: string;
  kind: string;
  verbs: string[];
}

/** How the server serves one version of a kind. */
export interface ApiResource extends ApiSubResource {
  group: string;
  plural: string;
  namespaced: boolean;
  subResources: Map<string, ApiSubResource>;
}

interface ResourceList {
  resources?: {
    name: string;
    kind: string;
    namespaced: boolean;
    verbs?: string[];
    group?: string;
    version?: string;
  }[];
}

type Served = Map<string, ApiResource>;

export function apiPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/**
 * Finds kinds with one small request per group version in use. The aggregated form would fetch every
 * group in the cluster, and differs between server versions.
 */
export class Discovery {
  /** Cleared once the server has refused a streaming list. */
  servesStreamingLists = true;
  readonly #transport: Transport;
  readonly #known = new Map<string, Served>();
  readonly #fetchers = new Map<string, () => Promise<Served>>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Asks the server only for a kind that it has not been seen to serve. */
  async resolve(kind: KindRef<KubeObject>, signal?: Signal): Promise<ApiResource> {
    return this.known(kind) ?? this.refresh(kind, signal);
  }

  /** What the server said last, if it has been asked. */
  known(kind: KindRef<KubeObject> | undefined): ApiResource | undefined {
    return kind && this.#known.get(kind.apiVersion)?.get(kind.kind);
  }

  /** Answers from a request that starts after this call. */
  async refresh(kind: KindRef<KubeObject>, signal?: Signal): Promise<ApiResource> {
    assertKind(kind);
    const { apiVersion } = kind;
    const fetch = this.#fetchers.get(apiVersion) ?? shareNextRun(() => this.#fetch(apiVersion));
    this.#fetchers.set(apiVersion, fetch);
    const resource = (await abortable(fetch(), signal)).get(kind.kind);
    if (resource) return resource;
    throw kindNotFound(kind);
  }

  /** Reads a document in which the server describes itself, such as `/apis`. */
  read(path: string, action: string): Promise<unknown> {
    return this.#transport.json({ method: 'GET', path, action });
  }

  async #fetch(apiVersion: string): Promise<Served> {
    let list: ResourceList | undefined;
    try {
      list = (await this.read(apiPath(apiVersion), `discover the kinds of ${apiVersion}`)) as ResourceList;
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 404)) throw error;
    }
    const served = readResources(apiVersion, list?.resources ?? []);
    this.#known.set(apiVersion, served);
    return served;
  }
}

function readResources(apiVersion: string, entries: NonNullable<ResourceList['resources']>): Served {
  const served: Served = new Map();
  for (const { name: plural, kind, namespaced, verbs = [] } of entries) {
    if (plural.includes('/') || served.has(kind)) continue;
    const subResources = new Map<string, ApiSubResource>();
    for (const entry of entries.filter(({ name }) => name.startsWith(`${plural}/`))) {
      subResources.set(entry.name.slice(plural.length + 1), {
        apiVersion: entry.version ? [entry.group, entry.version].filter(Boolean).join('/') : apiVersion,
        kind: entry.kind,
        verbs: entry.verbs ?? [],
      });
    }
    served.set(kind, {
      apiVersion,
      kind,
      group: groupOf({ apiVersion }),
      plural,
      namespaced,
      verbs,
      subResources,
    });
  }
  return served;
}

export function kindNotFound(kind: KindRef<KubeObject>): KindNotFoundError {
  const message = `The cluster does not serve ${formatKind(kind)}. Install its CustomResourceDefinition with that version, or check the spelling of apiVersion and kind.`;
  return new KindNotFoundError(message, { code: 404, reason: 'NotFound', message });
}

const builtInGroups =
  /^([a-z]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

/** Whether kube-apiserver itself defines the group. Discovery does not say. */
export function isBuiltInGroup(group: string): boolean {
  return builtInGroups.test(group);
}
