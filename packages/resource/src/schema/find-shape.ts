import { shapesJson } from '../kinds/generated/shapes.js';
import type { Shape } from './shape.js';

// Filled on first use, so a program that needs no shape pays nothing.
let parsed: Map<string, Shape> | undefined;

export function listShapes(): ReadonlyMap<string, Shape> {
  return (parsed ??= new Map(Object.entries(JSON.parse(shapesJson) as Record<string, Shape>)));
}

export function findShape(name: string): Shape | undefined {
  return listShapes().get(name);
}

/** `verb` completes "Cannot …". */
export function assertShape(verb: string, name: string): void {
  if (findShape(name)) return;
  throw new TypeError(
    `Cannot ${verb} ${JSON.stringify(name)}: give the name of a type in keelson/kinds that is part of an object, such as "PodTemplateSpec" or "ServiceSpec".`,
  );
}
