// An operator under load, in a process of its own, so that its memory and CPU time can be measured.
// Its argument is the JSON of `Settings`. It answers each message with its `Usage`.
import crypto from 'node:crypto';
import { readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { defineKind, Manager, MutatingWebhook, Reconciler } from 'keelson';
import type { Component, Context, ManagerOptions } from 'keelson';
import { ConfigMap, Secret } from 'keelson/kinds';
import { Thing } from '../support/kinds.js';

export interface Settings {
  component: keyof typeof components;
  options: ManagerOptions;
}

export interface Usage {
  /** In MiB. */
  peakRss: number;
  /** In seconds, since the process began. */
  cpu: number;
  reconciles: number;
  hashes: number;
  heldShards: number;
  webhookUrl: string | undefined;
}

const counts = { reconciles: 0, hashes: 0 };
const { hash } = crypto;
crypto.hash = ((...given: Parameters<typeof hash>) => (counts.hashes++, hash(...given))) as typeof hash;
syncBuiltinESMExports();

const namesOf = ({ metadata, spec }: Thing) =>
  Array.from({ length: spec.size }, (_, n) => `${metadata.name}-${n}`);

function reconciler(fields: object, work?: (thing: Thing, context: Context<Thing>) => Promise<unknown>) {
  class LoadedReconciler extends Reconciler<Thing> {
    readonly kind = Thing;

    async reconcile(thing: Thing, context: Context<Thing>): Promise<void> {
      counts.reconciles++;
      if (!work) return;
      await work(thing, context);
      context.setStatus({ seen: thing.metadata.generation });
    }
  }
  return Object.assign(new LoadedReconciler(), fields);
}

const components = {
  owner: () =>
    reconciler({ owns: [ConfigMap], concurrency: 500 }, (thing, { own }) =>
      Promise.all(namesOf(thing).map((name) => own(ConfigMap.make({ metadata: { name } })))),
    ),
  tracker: () =>
    reconciler({ tracks: [Secret] }, (thing, { track }) =>
      Promise.all(namesOf(thing).map((name) => track(Secret, { name }))),
    ),
  watcher: () => reconciler({ owns: [ConfigMap, Secret] }),
  failing: () => reconciler({}, () => Promise.reject(new Error('The cloud is away.'))),
  mutator: () =>
    new (class extends MutatingWebhook {
      readonly kind = defineKind({ apiVersion: 'load.example.com/v1', kind: 'Blob' });
      override readonly includesOwnNamespace = true;

      mutate(object: { metadata: object }): void {
        Object.assign(object.metadata, { labels: { seen: 'yes' } });
      }
    })(),
} satisfies Record<string, () => Component>;

const { component, options } = JSON.parse(process.argv[2]!) as Settings;
const manager = new Manager(options).add(components[component]());
process.on('message', () => {
  const { userCPUTime, systemCPUTime } = process.resourceUsage();
  // On Linux, `maxRSS` would include the parent's memory at the time of the fork.
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1];
  const usage = { peakRss: Number(peak) / 1024, cpu: (userCPUTime + systemCPUTime) / 1e6 };
  const state = { heldShards: manager.heldShards.length, webhookUrl: manager.urls.webhooks };
  process.send!({ ...usage, ...counts, ...state } satisfies Usage);
});
process.send!('listening');
await manager.run();
