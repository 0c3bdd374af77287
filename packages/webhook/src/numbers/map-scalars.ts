import { isJsonObject } from '@keelson/resource';

/** Copies JSON data, with `convert` applied to each field name and each value that is no object or list. */
export function mapScalars(
  value: unknown,
  convert: (scalar: unknown, path: string) => unknown,
  path = '',
): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapScalars(item, convert, `${path}[${index}]`));
  if (!isJsonObject(value)) return convert(value, path);
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => {
      const fieldPath = path ? `${path}.${name}` : name;
      return [convert(name, fieldPath), mapScalars(field, convert, fieldPath)];
    }),
  );
}
