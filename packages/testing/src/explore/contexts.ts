// A field often matters only when another is set, so an effect is sought beside other changes before it is missed.
import { checksum } from '@keelson/resource';
import { applyChange, formatPath, readStep, type Change } from './changes.js';
import type { SpecSpace } from './spec-space.js';

const mostContexts = 12;
/** More than this may be a count of pods, which take long to start. */
const largestCount = 10;

/** The sample, and then the sample with the changes that are most likely to switch this field on. */
export function listContexts(space: SpecSpace, subject: Change): { spec: object; changes: Change[] }[] {
  const { sample } = space;
  const isApart = ({ path }: Change): boolean =>
    path.some((step, depth) => depth < subject.path.length && step !== subject.path[depth]);
  const others = space.changes.filter((each) => !each.restores && isApart(each));
  const isSwitch = (change: Change): boolean => {
    const { path, value, isChoice } = change;
    const old = path.reduce(readStep, space.withDefaults(sample));
    if (isChoice) return value !== undefined && value !== old;
    const counts = others.filter((each) => each.path === path && Number(each.value) <= largestCount);
    if (typeof value === 'number')
      return value !== old && value === Math.max(...counts.map((each) => Number(each.value)));
    const isUnset = (each: unknown): boolean => [undefined, '[]', '{}', '""'].includes(JSON.stringify(each));
    return isUnset(old)
      ? change === others.find((each) => each.path === path && !isUnset(each.value))
      : value === undefined;
  };
  const rank = (change: Change): number =>
    measureKinship(change, subject) * 2 + Number(change.isChoice ?? false);
  const switches = others.filter(isSwitch).sort((a, b) => rank(b) - rank(a));
  // As for `backup.bucket`, which needs both `backup.enabled` and a certain `backup.type`.
  const enablers = switches.filter((each) => each.value === true && measureKinship(each, subject) > 0);
  const sets = [
    [],
    ...switches.flatMap((each) => [
      [each],
      ...(measureKinship(each, subject) > 0 ? [[...enablers, each]] : []),
    ]),
  ];
  const contexts = sets.map((changes) => ({ changes, spec: changes.reduce(applyChange, sample) }));
  return [...new Map(contexts.map((each) => [checksum(each.spec), each])).values()].slice(0, mostContexts);
}

/** How many words the paths of two fields share, as `tls.port` and `enableTls` share one. */
export function measureKinship(a: Change, b: Change): number {
  const split = ({ path }: Change): string[] =>
    formatPath(path)
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .match(/[a-z]+/g)
      ?.slice(1) ?? [];
  const words = split(a);
  return split(b).filter((word) => words.includes(word)).length;
}
