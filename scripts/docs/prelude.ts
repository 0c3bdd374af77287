// What the manual's fragments may use without declaring it. It is only ever type-checked. Keep `any` out of it.
import { conditionsSchema, defineResource, Reconciler } from 'keelson';
import type { Client, Context, Draft, Manager, ManagerOptions, ObjectKey, ObjectOf, Result } from 'keelson';
import type { ConfigMap, Deployment, Node, Pod, ServiceAccount } from 'keelson/kinds';
import type { TestEnvironment } from 'keelson/testing';
import { z } from 'zod';

export { default as assert } from 'node:assert/strict';
export { z };

export const Website = defineResource({
  group: 'web.example.com',
  version: 'v1',
  kind: 'Website',
  spec: z.object({ html: z.string(), replicas: z.int().min(0).default(1), tlsSecret: z.string().optional() }),
  status: z.object({ readyReplicas: z.int().optional(), conditions: conditionsSchema }),
});
export type Website = ObjectOf<typeof Website>;

export declare class WebsiteReconciler extends Reconciler<Website> {
  readonly kind: typeof Website;
  reconcile(site: Website, context: Context): Promise<Result>;
}

export declare const client: Client;
export declare const manager: Manager;
export declare const options: ManagerOptions;
export declare const env: TestEnvironment;

export declare const context: Context;
export declare const own: Context['own'];
export declare const prune: Context['prune'];
export declare const track: Context['track'];
export declare const setCondition: Context['setCondition'];
export declare const recordEvent: Context['recordEvent'];
export declare const log: Context['log'];
export declare const signal: AbortSignal;

export declare const key: ObjectKey;
export declare const namespace: string;
export declare const name: string;
export declare const html: string;
export declare const site: Website;
export declare const page: Draft<ConfigMap>;
export declare const deployment: Deployment;
export declare const pod: Pod;
export declare const node: Node;
export declare const account: ServiceAccount;

// The reader's own code.
export declare const database: { ping(options: { signal: AbortSignal }): Promise<void> };
export declare function poll(client: Client, signal: AbortSignal): Promise<void>;
export declare function toKeys(map: ConfigMap): ObjectKey[];
export declare function removeDnsRecord(name: string, signal: AbortSignal): Promise<boolean>;

// Those of Jest and Vitest. The names that they share with mocha are globals already.
declare global {
  function beforeAll(hook: () => Promise<void>, timeout?: number): void;
  function afterAll(hook: () => Promise<void>, timeout?: number): void;
}
