// A stateless application: a Deployment and a Service, and if asked an Ingress, a budget and an exporter.
import { defineResource, embedded, Reconciler } from 'keelson';
import type { Context, Draft, ObjectOf } from 'keelson';
import { Deployment, Ingress, PodDisruptionBudget, Service } from 'keelson/kinds';
import * as z from 'zod';
import { changing, type Operator } from '../cases.js';
import { api, buildDeployment, buildPods, nameSchema, refuseInvalid } from '../parts.js';

export const App = defineResource({
  ...api,
  kind: 'App',
  spec: z.object({
    image: z.string().min(1),
    resources: embedded('ResourceRequirements').optional(),
    tolerations: z.array(embedded('Toleration')).optional(),
    serviceLabels: z.record(z.string(), z.string()).optional(),
    subdomain: nameSchema.optional(),
    maxUnavailable: z.int().min(1).max(3).optional(),
    exporter: z.boolean().default(false),
  }),
  status: z.object({ version: z.string().optional() }),
});
export type App = ObjectOf<typeof App>;

export class AppReconciler extends Reconciler<App> {
  readonly kind = App;
  override readonly owns = [Deployment, Service, Ingress, PodDisruptionBudget];

  async reconcile(app: App, context: Context<App>): Promise<void> {
    await this.ownAll(app, context).catch(refuseInvalid);
    await context.prune();
    context.setStatus({ version: this.parseVersion(app.spec.image) });
  }

  private async ownAll(app: App, context: Context<App>): Promise<void> {
    const { subdomain, maxUnavailable } = app.spec;
    await this.ownServer(app, context);
    await this.ownService(app, context);
    await this.ownExporter(app, context);
    if (subdomain) await this.ownIngress(buildIngress(app, `${subdomain}.example.com`), context);
    if (maxUnavailable) await this.ownBudget(app, context);
  }

  protected parseVersion(image: string): string {
    return image.split(':')[1]?.replace(/^v/, '') ?? 'latest';
  }

  protected async ownServer({ metadata, spec }: App, { own }: Context<App>): Promise<void> {
    const container = {
      image: spec.image,
      imagePullPolicy: 'IfNotPresent',
      resources: spec.resources,
    } as const;
    await own(buildDeployment(metadata.name, { container, pod: { tolerations: spec.tolerations } }));
  }

  protected async ownService({ metadata: { name }, spec }: App, { own }: Context<App>): Promise<void> {
    await own(
      Service.make({
        metadata: { name, labels: spec.serviceLabels },
        spec: { selector: { app: name }, ports: [{ port: 80 }] },
      }),
    );
  }

  protected async ownExporter({ metadata, spec }: App, { own }: Context<App>): Promise<void> {
    if (spec.exporter)
      await own(buildDeployment(`${metadata.name}-exporter`, { container: { image: 'exporter:1' } }));
  }

  protected async ownIngress(ingress: Draft<Ingress>, { own }: Context<App>): Promise<void> {
    await own(ingress);
  }

  protected async ownBudget({ metadata: { name }, spec }: App, { own }: Context<App>): Promise<void> {
    const { selector } = buildPods(name);
    await own(
      PodDisruptionBudget.make({
        metadata: { name },
        spec: { selector, maxUnavailable: spec.maxUnavailable },
      }),
    );
  }
}

function buildIngress({ metadata: { namespace, name } }: App, host: string): Draft<Ingress> {
  const backend = { service: { name, port: { number: 80 } } };
  return Ingress.make({
    metadata: { namespace, name },
    spec: {
      tls: [{ hosts: [host], secretName: host }],
      rules: [{ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }],
    },
  });
}

export const app: Operator = {
  name: 'app',
  kind: App,
  components: () => [new AppReconciler()],
  sample: (namespace) =>
    App.make({ metadata: { namespace, name: 'shop' }, spec: { image: 'shop:v1', exporter: true } }),
  scenarios: [changing({ exporter: false }, { exporter: true, image: 'shop:v2' })],
};
