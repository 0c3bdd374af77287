import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const scratch = mkdtempSync(join(tmpdir(), 'keelson-manifests-'));
after(() => rmSync(scratch, { recursive: true }));

/** `schema` continues the root schema, from line 13. */
export const crdText = (kind = 'Buoy', schema = '') => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ${kind.toLowerCase()}s.testing.example.com }
spec:
  group: testing.example.com
  names: { kind: ${kind}, plural: ${kind.toLowerCase()}s }
  scope: Namespaced
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: {
        type: object,
        description: "Café ⚓",
        properties: { spec: { type: object } },
        ${schema}
      } } }
`;

export function treeOf(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(scratch, 'tree-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const fileOf = (content: string | Buffer) => join(treeOf({ 'crd.yaml': content }), 'crd.yaml');
