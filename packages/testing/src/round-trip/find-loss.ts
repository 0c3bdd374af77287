import { findDifferences } from '@keelson/controller';
import { convertObject, formatPath, getField, groupOf } from '@keelson/resource';
import { versionsOf, type KubeObject, type Resource, type ResourceVersion } from '@keelson/resource';
import { safeParse } from 'zod/v4/core';

/** From one version to another and back. One of the two is the hub. */
export interface Trip {
  resource: Resource;
  from: ResourceVersion;
  via: ResourceVersion;
}

/** Prunes and defaults as the server does, and throws where it would refuse. */
function asStored(object: KubeObject, version: ResourceVersion): KubeObject {
  const { apiVersion, kind, metadata } = object;
  const stored = { apiVersion, kind, metadata };
  for (const section of ['spec', 'status'] as const) {
    const [schema, value] = [version[section], getField(object, section)];
    if (!schema || (section === 'status' && value === undefined)) continue;
    const { data, error } = safeParse(schema, value ?? {}, { reportInput: true });
    const [issue] = error?.issues ?? [];
    if (issue) {
      const shown = issue.input === undefined ? 'absent' : JSON.stringify(issue.input);
      throw new Error(
        `${formatPath(section, issue.path)} is ${shown} in ${version.name}, which its schema refuses: ${issue.message}.`,
      );
    }
    Object.assign(stored, { [section]: data });
  }
  return stored;
}

/** A spoke may gain annotations, as that is where it keeps what only the hub has. */
function comparable({ metadata, ...object }: KubeObject, names: string[] | undefined): object {
  const all = Object.entries(metadata.annotations ?? {});
  const annotations = Object.fromEntries(all.filter(([name]) => names?.includes(name) ?? true));
  return { ...object, metadata: { ...metadata, labels: metadata.labels ?? {}, annotations } };
}

/** The first difference, written for a message. */
function firstDifference(old: object, now: object): Record<'path' | 'before' | 'after', string> | undefined {
  const [first] = findDifferences(old, now);
  if (!first) return undefined;
  const [root, ...steps] = first.path;
  const show = (value: unknown): string => (value === undefined ? 'absent' : JSON.stringify(value));
  return { path: formatPath(String(root), steps), before: show(first.before), after: show(first.after) };
}

function travel({ resource, from, via }: Trip, object: KubeObject): string | undefined {
  const start = asStored(object, from);
  const there = convertObject(resource, start, `${groupOf(resource)}/${via.name}`);
  const misfit = firstDifference(there, asStored(there, via));
  if (misfit) {
    return `${misfit.path} is ${misfit.before} in ${via.name}, but its schema makes it ${misfit.after}. Return the fields of ${via.name}, defaults included.`;
  }
  const back = convertObject(resource, there, start.apiVersion);
  const names = from === versionsOf(resource)[0] ? undefined : Object.keys(start.metadata.annotations ?? {});
  const loss = firstDifference(comparable(start, names), comparable(back, names));
  return (
    loss &&
    `${loss.path} was ${loss.before} and came back ${loss.after}. Keep what ${via.name} cannot hold in an annotation.`
  );
}

/** Says what goes wrong with `object` on the trip, if anything does. */
export function findLoss(trip: Trip, object: KubeObject): string | undefined {
  try {
    return travel(trip, object);
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}
