import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { explain } from '../errors.js';

/** Turns `v1.34` or `1.34.3` into the form without a `v`. */
export function parseRequestedVersion(text: string): string {
  if (!/^v?\d+\.\d+(\.\d+)?$/.test(text)) {
    throw new Error(`"${text}" is not a Kubernetes version. Write it like "1.34" or "1.34.3".`);
  }
  return text.replace(/^v/, '');
}

/** Asks a binary for its `major.minor.patch`. */
export async function versionOf(binary: string): Promise<string> {
  const { stdout } = await promisify(execFile)(binary, ['--version']).catch((cause: unknown) => {
    const advice = `Check that it is an executable for ${process.platform}/${process.arch}.`;
    throw new Error(`Could not run ${binary}: ${explain(cause).trim()}. ${advice}`, { cause });
  });
  const version = /\d+\.\d+\.\d+/.exec(stdout)?.[0];
  if (!version) throw new Error(`"${binary} --version" printed no version. Check that it is the right file.`);
  return version;
}

/** Prereleases satisfy nothing. */
export function satisfies(version: string, requested: string): boolean {
  return /^\d+\.\d+\.\d+$/.test(version) && `${version}.`.startsWith(`${requested}.`);
}

export function newestSatisfying(versions: string[], requested: string): string | undefined {
  return versions
    .filter((version) => satisfies(version, requested))
    .sort(compareVersions)
    .at(-1);
}

export function isAtLeast(version: string, minimum: string): boolean {
  return compareVersions(version, minimum) >= 0;
}

export function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, 'en', { numeric: true });
}
