// The entry that the scaffold's build.js bundles. It reconciles one Website, and prints the spans.
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Manager, type Context, type Result } from 'keelson';
import { sample, type Website } from './api.js';
import { WebsiteReconciler } from './components.js';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();

const manager = new Manager({ kubeconfig: process.argv[2] });

class OnceReconciler extends WebsiteReconciler {
  override async reconcile(site: Website, context: Context): Promise<Result> {
    void manager.stop();
    await super.reconcile(site, context);
  }
}

manager.log.level = 'silent';
await manager.client.create(sample);
await manager.add(new OnceReconciler()).run();
await provider.forceFlush();
const spans = exporter.getFinishedSpans();
const nameOf = (id?: string) => spans.find((span) => span.spanContext().spanId === id)?.name;
console.log(
  JSON.stringify(
    spans.map(({ name, parentSpanContext }) => ({ name, parent: nameOf(parentSpanContext?.spanId) })),
  ),
);
