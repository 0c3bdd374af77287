import { hash } from 'node:crypto';

const hashLength = 8;

/**
 * Makes a name that is valid for any kind, and as a label's value. A name that is so already stays. Any other is
 * cleaned and cut, and ends in a hash of the original, so that two long names stay apart. No release will change the result.
 *
 * @example
 * shortenName(`${site.metadata.name}-headless`);
 * shortenName(site.metadata.name, 52); // a StatefulSet or CronJob needs room for its own suffix
 */
export function shortenName(name: string, maxLength = 63): string {
  if (!Number.isInteger(maxLength) || maxLength < hashLength + 2 || maxLength > 63)
    throw new RangeError(`maxLength is ${maxLength}. Give a whole number from ${hashLength + 2} to 63.`);
  if (name.length <= maxLength && /^[a-z]([a-z0-9-]*[a-z0-9])?$/.test(name)) return name;
  const stem = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-/, '')
    // A Service's name has to begin with a letter.
    .replace(/^(?![a-z])/, 'x')
    .slice(0, maxLength - hashLength - 1)
    .replace(/-$/, '');
  return `${stem}-${hash('sha256', name).slice(0, hashLength)}`;
}
