export function deleteKeys(
  collection: Map<string, unknown> | Set<string>,
  isDropped: (key: string) => boolean,
): void {
  for (const key of collection.keys()) if (isDropped(key)) collection.delete(key);
}
