// As api.ts: the types of these exports and fields are inferred, and have to be named.
import {
  allow,
  changed,
  index,
  mergeFrom,
  mergePatch,
  Reconciler,
  scope,
  ValidatingWebhook,
  watch,
  type Client,
  type Context,
  type Result,
  type Verdict,
} from 'keelson';
import { ConfigMap, Pod, Secret } from 'keelson/kinds';
import { Website } from './api.js';

export const byHtml = index(Website, (site) => [site.spec.html]);

export class WebsiteReconciler extends Reconciler<Website> {
  readonly kind = Website;
  override readonly owns = [ConfigMap];
  override readonly indexes = [byHtml];
  override readonly watches = [watch(Secret, () => [])];
  override readonly predicates = [changed(Website, (site) => site.spec)];
  override readonly permissions = [allow(Pod, ['create'], { subResource: 'eviction' })];

  async reconcile(site: Website, { own, setCondition }: Context): Promise<Result> {
    await own(ConfigMap.make({ metadata: { name: site.metadata.name }, data: { html: site.spec.html } }));
    setCondition({ type: 'Ready', status: 'True', reason: 'Applied' });
  }
}

export class EvictionValidator extends ValidatingWebhook<Pod, 'eviction'> {
  readonly kind = Pod;
  override readonly subResource = 'eviction';

  override validateCreate(): Verdict {
    return { deny: 'Not now' };
  }
}

export const scopes = [scope(Secret, { labels: { app: 'web' } })];
export const greetings = byHtml.equals('hi');
export const patchesOf = (site: Website) => ({
  diff: mergeFrom(site),
  raw: mergePatch<Website>({ spec: { html: '' } }),
});
export const partsOf = (client: Client) => ({
  status: client.status(),
  scale: client.subResource('scale'),
  resize: client.subResource('resize'),
  eviction: client.subResource('eviction'),
  other: client.subResource('other'),
  sites: client.list(Website),
  created: client.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }),
});
