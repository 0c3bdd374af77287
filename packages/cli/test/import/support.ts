import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { JSONSchemaProps } from '@keelson/resource/kinds';
import { Command } from 'commander';
import { addImportCommand } from '../../src/import/command.js';
import type { Crd } from '../../src/import/render.js';

export function crdOf(kind: string, schema: JSONSchemaProps = {}, scope = 'Namespaced'): Crd {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: 'object', ...schema };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.example.com` },
    spec: {
      group: 'example.com',
      names: { kind, plural },
      scope,
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

export const object = (properties: Record<string, JSONSchemaProps>, ...required: string[]) => ({
  type: 'object',
  properties,
  required,
});

export const Ferry = crdOf(
  'Ferry',
  object(
    {
      spec: object(
        {
          route: { type: 'string', description: 'Where it sails.' },
          decks: { type: 'integer', default: 1 },
          fuel: { type: 'string', enum: ['diesel', 'wind'], nullable: true },
          port: { 'x-kubernetes-int-or-string': true },
          stops: { type: 'array', items: object({ wait: { type: 'number', default: 5 } }) },
          fares: { type: 'object', additionalProperties: { type: 'number' }, default: { b: 1, a: 2 } },
          claim: object({ metadata: { type: 'object' } }),
          extras: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
          cargo: {
            type: 'object',
            'x-kubernetes-embedded-resource': true,
            'x-kubernetes-preserve-unknown-fields': true,
          },
        },
        'route',
      ),
      status: object({ aboard: { type: 'integer' }, phase: { type: 'string', default: 'Moored' } }),
    },
    'spec',
  ),
);

/** A folder for the tests of the enclosing suite. */
export function scratch(): (name: string) => string {
  let root: string;
  before(() => (root = mkdtempSync(join(tmpdir(), 'keelson-import-'))));
  after(() => rmSync(root, { recursive: true, force: true }));
  return (name) => {
    mkdirSync(join(root, name), { recursive: true });
    return join(root, name);
  };
}

export function save(folder: string, ...crds: Crd[]): string {
  const file = join(folder, 'crds.json');
  writeFileSync(file, JSON.stringify({ kind: 'List', items: crds }));
  return file;
}

/** Runs `keelson import`, and resolves to the lines that it printed. */
export async function keelsonImport(...args: string[]): Promise<string[]> {
  const program = new Command().exitOverride();
  addImportCommand(program);
  const { log, warn } = console;
  const lines: string[] = [];
  console.log = console.warn = (line: string) => lines.push(line);
  try {
    await program.parseAsync(['import', ...args], { from: 'user' });
  } finally {
    Object.assign(console, { log, warn });
  }
  return lines;
}
