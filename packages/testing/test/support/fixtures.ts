import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ControlPlane } from '@keelson/control-plane';
import { defineResource, type ObjectOf } from '@keelson/resource';
import { z } from 'zod';
import { TestEnvironment, type TestEnvironmentOptions } from '../../src/index.js';

export const defineThing = <Name extends string>(kind: Name) =>
  defineResource({ group: 'testing.example.com', version: 'v1', kind, spec: z.object({ size: z.int() }) });

export const Widget = defineThing('Widget');
export type Widget = ObjectOf<typeof Widget>;

let plane: Promise<ControlPlane> | undefined;
const cleanUps: (() => unknown)[] = [];

/** One control plane for the whole run, standing in for a user's own cluster. */
export const usersCluster = (): Promise<ControlPlane> => (plane ??= ControlPlane.start());

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});
after(async () => (await plane)?.stop());

/** Stopped after the test. */
export async function start(options: TestEnvironmentOptions): Promise<TestEnvironment> {
  const env = await TestEnvironment.start(options);
  cleanUps.push(() => env.stop());
  return env;
}

export async function startOnUsersCluster(options: TestEnvironmentOptions = {}): Promise<TestEnvironment> {
  return start({ backend: 'existing', kubeconfig: (await usersCluster()).kubeconfig, ...options });
}

/** Until the test ends. */
export function setVariables(variables: Record<string, string>): void {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    process.env[name] = value;
    cleanUps.push(() =>
      before === undefined ? Reflect.deleteProperty(process.env, name) : (process.env[name] = before),
    );
  }
}

/** A folder that holds these files until the test ends. */
export function folderOf(files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-testing-'));
  cleanUps.push(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}
