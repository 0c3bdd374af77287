import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isJsonObject, type JsonObject } from '@keelson/resource';
import { parse, YAMLError } from 'yaml';
import { toError } from '../errors.js';

/** The entries of one or more kubeconfig files, by name, with the files' own field names and absolute paths. */
export interface Kubeconfig {
  currentContext: string;
  clusters: Map<string, JsonObject>;
  users: Map<string, JsonObject>;
  contexts: Map<string, JsonObject>;
}

const sections = { clusters: 'cluster', users: 'user', contexts: 'context' } as const;
const pathFields = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** Merges files as kubectl does: the first to give a name, or a current context, wins. */
export function readKubeconfig(paths: string[]): Kubeconfig {
  const merged: Kubeconfig = {
    currentContext: '',
    clusters: new Map(),
    users: new Map(),
    contexts: new Map(),
  };
  for (const path of paths) {
    const file = readFile(path);
    merged.currentContext ||= textOf(file, 'current-context') ?? '';
    for (const [section, field] of Object.entries(sections) as [keyof typeof sections, string][]) {
      const entries: unknown = file[section];
      for (const entry of Array.isArray(entries) ? entries.filter(isJsonObject) : []) {
        const [name, fields] = [textOf(entry, 'name') ?? '', entry[field]];
        if (!merged[section].has(name))
          merged[section].set(name, withAbsolutePaths(isJsonObject(fields) ? fields : {}, path));
      }
    }
  }
  return merged;
}

/** An empty field counts as absent. */
export function textOf(entry: JsonObject, field: string): string | undefined {
  const value = entry[field];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function readFile(path: string): JsonObject {
  let problem = 'it is not a YAML or JSON object';
  try {
    const parsed: unknown = parse(readFileSync(path, 'utf8'), { logLevel: 'error' }) ?? {};
    if (isJsonObject(parsed)) return parsed;
  } catch (error) {
    // A YAML error's message quotes the file, which holds credentials.
    problem =
      error instanceof YAMLError
        ? `invalid YAML at line ${error.linePos?.[0].line ?? 1}`
        : toError(error).message;
  }
  throw new Error(`Cannot read the kubeconfig ${path}: ${problem}. Check the path and the file.`);
}

function withAbsolutePaths(entry: JsonObject, file: string): JsonObject {
  const copy = { ...entry };
  for (const field of pathFields) {
    const path = textOf(entry, field);
    if (path !== undefined) copy[field] = resolve(dirname(file), path);
  }
  return copy;
}
