import { traceWork } from '@keelson/client';
import type { Definition } from '../definition.js';
import type { Observer } from './observer.js';

/** Runs each reconcile in an OpenTelemetry span of its own. */
export function traceReconciles({ name, kind }: Definition): Observer {
  return {
    wrap(reconciliation, run) {
      const attributes = {
        'keelson.controller': name,
        'keelson.object.kind': kind.kind,
        'k8s.namespace.name': reconciliation.objectKey.namespace,
        'keelson.object.name': reconciliation.objectKey.name,
      };
      return traceWork(`reconcile ${name}`, attributes, (span) => {
        if (!span) return run();
        reconciliation.spanFields = span.fields;
        span.annotate({ 'keelson.reconcile_id': reconciliation.id });
        return run().finally(() => reconciliation.deletedError && span.fail(reconciliation.deletedError));
      });
    },
  };
}
