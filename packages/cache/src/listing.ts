import { isNewer, isOrdered } from '@keelson/client';
import { formatKey, type StoredObject } from '@keelson/resource';

/** A list that is arriving. */
export class Listing {
  readonly objects = new Map<string, StoredObject>();
  /** By the sequence. */
  readonly askedAt: number;
  /** Of the informer's partition, when the list began. */
  readonly generation: number;
  /** By key, the last version that an earlier watch has delivered since the list began. */
  readonly #changed = new Map<string, string>();

  constructor(askedAt: number, generation: number) {
    this.askedAt = askedAt;
    this.generation = generation;
  }

  noteChange({ metadata }: StoredObject): void {
    this.#changed.set(formatKey(metadata), metadata.resourceVersion);
  }

  /**
   * The list shows the objects at `version`, and the earlier watch may have got further. This takes over what that
   * watch has seen since, so that the store never goes back in time. Returns the version that `objects` then show.
   */
  catchUp(version: string, watched: ReadonlyMap<string, StoredObject>): string {
    let latest = version;
    for (const [key, changed] of this.#changed) {
      if (!isOrdered(version) || !isNewer(changed, version)) continue;
      const object = watched.get(key);
      if (object) this.objects.set(key, object);
      else this.objects.delete(key);
      if (isNewer(changed, latest)) latest = changed;
    }
    return latest;
  }
}
