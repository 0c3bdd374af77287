import type { KubeObject } from '@keelson/resource';
import type { Observable } from 'rxjs';

/** The part of one kind that this replica caches. It grows and shrinks as shards move. */
export interface Partition {
  /** Rises each time that it grows. A list that began at an earlier generation lacks the new part. */
  readonly generation: number;
  /** Emits when some objects no longer belong to it. */
  readonly shrunk: Observable<void>;
  includes(object: KubeObject): boolean;
  /** Whether it has included every object that refers to this owner, without a break since `generation`. */
  includesDependentsOf(owner: KubeObject, generation: number): boolean;
}
