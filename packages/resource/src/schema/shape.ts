/** A built-in type, as the build describes it for `embedded`. */
export interface Shape {
  /** The type of each field: a scalar's or a shape's name, `Item[]` for a list or `Value{}` for a map. */
  fields: Record<string, string>;
  required?: string[];
  /** For each list that is not atomic, its keys. A set has none. */
  keys?: Record<string, string[]>;
  /** Only those that a list needs for its keys. */
  defaults?: Record<string, string>;
  atomic?: true;
  atomicFields?: string[];
}
