/** Sets a key as the most recent one, and forgets the least recent beyond `capacity`. A Map keeps the order of insertion. */
export function setRecent<Value>(map: Map<string, Value>, key: string, value: Value, capacity: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > capacity) map.delete(map.keys().next().value ?? key);
}
