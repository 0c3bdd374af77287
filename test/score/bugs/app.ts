import type { Context, Draft } from 'keelson';
import { Deployment, Ingress, Service } from 'keelson/kinds';
import type { Bug } from '../cases.js';
import { app, AppReconciler, type App } from '../operators/app.js';
import { FirstList } from './first-list.js';

const withSpec = (object: App, changed: Partial<App['spec']>): App => ({
  ...object,
  spec: { ...object.spec, ...changed },
});

export const appBugs: Bug[] = [
  {
    base: app,
    source: 'OT-CONTAINER-KIT/redis-operator#290',
    class: 'undesired state',
    summary: 'resources never reach the pods',
    components: () => [
      new (class extends AppReconciler {
        override ownServer(object: App, context: Context<App>) {
          return super.ownServer(withSpec(object, { resources: undefined }), context);
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'OT-CONTAINER-KIT/redis-operator#287',
    class: 'undesired state',
    summary: 'the disruption budget is never made',
    components: () => [
      new (class extends AppReconciler {
        override ownBudget() {
          return Promise.resolve();
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'k8ssandra/cass-operator#330',
    class: 'undesired state',
    summary: 'a label cannot be removed from the Service',
    components: () => [
      new (class extends AppReconciler {
        override async ownService(object: App, context: Context<App>) {
          const old = await context.client.find(Service, object.metadata);
          const serviceLabels = { ...old?.metadata.labels, ...object.spec.serviceLabels };
          await super.ownService(withSpec(object, { serviceLabels }), context);
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'xlab-uiuc/acto#204',
    class: 'undesired state',
    summary: 'a toleration cannot be removed from the pods',
    components: () => [
      new (class extends AppReconciler {
        override async ownServer(object: App, context: Context<App>) {
          const old = await context.client.find(Deployment, object.metadata);
          const all = [...(old?.spec.template.spec?.tolerations ?? []), ...(object.spec.tolerations ?? [])];
          const tolerations = [...new Map(all.map((each) => [each.key, each])).values()];
          await super.ownServer(all.length > 0 ? withSpec(object, { tolerations }) : object, context);
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'cockroachdb/cockroach-operator#920',
    class: 'undesired state',
    summary: "the Ingress keeps its first host's certificate",
    components: () => [
      new (class extends AppReconciler {
        override async ownIngress(ingress: Draft<Ingress>, context: Context<App>) {
          const { namespace, name } = ingress.metadata;
          const old = await context.client.find(Ingress, { namespace, name: name! });
          await super.ownIngress(
            { ...ingress, spec: { ...ingress.spec, tls: old?.spec.tls ?? ingress.spec?.tls } },
            context,
          );
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'knative/operator#1157',
    class: 'undesired state',
    summary: 'a component that is switched off keeps running',
    components: () => [
      new (class extends AppReconciler {
        override async ownExporter(object: App, context: Context<App>) {
          const { namespace, name } = object.metadata;
          const old = await context.client.find(Deployment, { namespace, name: `${name}-exporter` });
          await super.ownExporter(old ? withSpec(object, { exporter: true }) : object, context);
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'cockroachdb/cockroach-operator#918',
    class: 'operator error',
    summary: 'an image without a tag crashes the reconcile',
    components: () => [
      new (class extends AppReconciler {
        override parseVersion(image: string) {
          return image.split(':')[1]!.replace(/^v/, '');
        }
      })(),
    ],
  },
  {
    base: app,
    source: 'K8SPXC-725',
    class: 'stale state',
    summary: 'a past in which a component was off deletes that component',
    components: () => [
      new (class extends AppReconciler {
        private readonly firstList = new FirstList();

        override reconcile(object: App, context: Context<App>) {
          return this.firstList.read(object, context.client, (seen) =>
            super.reconcile(seen ?? object, context),
          );
        }
      })(),
    ],
  },
];
