import { currentVersion, type Connection } from '@keelson/client';
import type { StoredObject } from '@keelson/resource';
import { CustomResourceDefinition, Namespace } from '@keelson/resource/kinds';
import { sleep } from '@keelson/timing';
import { Feed } from './feed.js';
import { Graph } from './graph.js';
import { Ledger } from './ledger.js';
import { builtInKinds, groupKindOf, kindOfCrd, type ServedKind } from './served-kinds.js';

/** How long events on their way are waited for, before every kind is listed. */
const eventPatience = 50;

/** The metadata of every object in the cluster, of whatever kinds it serves at the time. */
export class MetadataCache {
  /** Custom resources that were seen to go. Once their CRD has gone too, the server cannot confirm it. */
  readonly departed = new Set<string>();
  readonly #connection: Connection;
  readonly #onChange: () => void;
  readonly #builtIn = new Map<string, Feed>();
  /** By the uid of the CRD. */
  readonly #custom = new Map<string, Feed>();
  readonly #ledger = new Ledger();
  #graph: Graph | undefined;
  #listing: Promise<void> | undefined;

  constructor(connection: Connection, onChange: () => void) {
    this.#connection = connection;
    this.#onChange = onChange;
  }

  /** Resolves before the kinds are listed. */
  async start(): Promise<void> {
    const kinds = await builtInKinds(this.#connection);
    this.#ledger.skipTo(await this.#revision());
    for (const kind of kinds) {
      const isCrd = kind.kind === CustomResourceDefinition.kind;
      const changed = (object: StoredObject, isGone: boolean): void => {
        if (isCrd) this.#follow(object as CustomResourceDefinition, isGone);
        this.#changed(object);
      };
      const feed = new Feed(this.#connection, kind, { changed, failed: () => this.#ledger.reset() });
      this.#builtIn.set(groupKindOf(kind), feed);
    }
  }

  /** As the watches show it now, which may be stale. */
  get graph(): Graph {
    return (this.#graph ??= new Graph(this.#feeds().flatMap(({ objects }) => [...objects.values()])));
  }

  watches(kind: ServedKind): boolean {
    return this.#feeds().some((feed) => groupKindOf(feed.kind) === groupKindOf(kind));
  }

  /** Whether it is a kind whose conversion webhook seems to be down. */
  isUnreadable(kind: ServedKind): boolean {
    return this.#feeds().some((feed) => feed.isExcused() && groupKindOf(feed.kind) === groupKindOf(kind));
  }

  /** Resolves to a graph that is no older than this call. As a rule that takes one small request. */
  async freshGraph(): Promise<Graph> {
    const revision = await this.#revision();
    const isFresh = (): boolean =>
      this.#ledger.covers(revision) && this.#feeds().every((feed) => feed.isReady);
    const deadline = performance.now() + eventPatience;
    while (!isFresh() && performance.now() < deadline) await sleep(2, undefined, this.#connection.clock);
    if (isFresh()) return this.graph;
    // A round that is under way may have begun before this call.
    await this.#listing;
    if (!isFresh()) await (this.#listing ??= this.#listAll().finally(() => (this.#listing = undefined)));
    return this.graph;
  }

  stop(): void {
    for (const feed of this.#feeds()) feed.stop();
  }

  async #listAll(): Promise<void> {
    const { epoch } = this.#ledger;
    const revision = await this.#revision();
    // The CRDs first, as they say which other feeds there are.
    for (const feeds of [this.#builtIn, this.#custom]) {
      await Promise.all([...feeds.values()].map((feed) => feed.catchUp()));
    }
    if (epoch === this.#ledger.epoch) this.#ledger.skipTo(revision);
  }

  #follow(crd: CustomResourceDefinition, isGone: boolean): void {
    const { uid } = crd.metadata;
    const kind = isGone ? undefined : kindOfCrd(crd);
    const feed = this.#custom.get(uid);
    if (kind && feed) {
      feed.switchTo(kind);
    } else if (kind) {
      const changed = (object: StoredObject, hasLeft: boolean): void => {
        if (hasLeft) this.departed.add(object.metadata.uid);
        this.#changed(object);
      };
      this.#custom.set(uid, new Feed(this.#connection, kind, { changed, failed: () => undefined }));
    } else if (feed) {
      feed.stop();
      this.#custom.delete(uid);
      if (isGone) for (const left of feed.objects.keys()) this.departed.add(left);
    }
  }

  #changed({ metadata }: StoredObject): void {
    this.#graph = undefined;
    this.#ledger.record(metadata.resourceVersion);
    this.#onChange();
  }

  async #revision(): Promise<number> {
    const resource = await this.#connection.discovery.resolve(Namespace);
    return Number(await currentVersion(this.#connection, { resource }));
  }

  #feeds(): Feed[] {
    return [...this.#builtIn.values(), ...this.#custom.values()];
  }
}
