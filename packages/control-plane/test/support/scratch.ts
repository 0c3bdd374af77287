import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** Gives each test of the enclosing suite an empty folder, and returns a way to name paths in it. */
export function useScratch(): (...segments: string[]) => string {
  let root: string;
  beforeEach(() => (root = mkdtempSync(join(tmpdir(), 'keelson-scratch-'))));
  afterEach(() => rmSync(root, { recursive: true, force: true }));
  return (...segments) => join(root, ...segments);
}

export function writeScript(path: string, body: string): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

/** Stand-ins that can only print a version. */
export function writeFakeBinaries(directory: string, version: string): string {
  writeScript(join(directory, 'etcd'), 'echo etcd Version: 3.6.4');
  writeScript(join(directory, 'kube-apiserver'), `echo Kubernetes v${version}`);
  writeScript(join(directory, 'kubectl'), `echo v${version}`);
  return directory;
}
