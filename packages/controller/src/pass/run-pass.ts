import { traceWork } from '@keelson/client';
import { toError } from '@keelson/timing';
import type { Definition } from '../definition.js';
import type { Result } from '../reconciler.js';
import type { Pass } from './pass.js';

/** Runs a pass in a span of its own. `deletedUid` is that of a predecessor which the reconciler has yet to hear of. */
export function runPass(
  pass: Pass,
  { name, kind }: Definition,
  deletedUid: string | undefined,
): Promise<Result> {
  const attributes = {
    'keelson.controller': name,
    'keelson.object.kind': kind.kind,
    'k8s.namespace.name': pass.key.namespace,
    'keelson.object.name': pass.key.name,
  };
  return traceWork(`reconcile ${name}`, attributes, async (span) => {
    pass.trace = span?.fields;
    span?.annotate({ 'keelson.reconcile_id': pass.id });
    pass.assertMandate();
    if (deletedUid !== undefined) {
      await pass.announceDeletion(deletedUid).catch((error: unknown) => {
        pass.deletedError = toError(error);
        span?.fail(error);
        // A successor must not wait for ever on the clean-up after its predecessor.
        pass.log.error(
          { err: pass.deletedError },
          'deleted() failed, and is not tried again. Use finalize() for work that must be done',
        );
      });
    }
    const result = await pass.run();
    const requeueAfter: unknown = result?.requeueAfter;
    if (requeueAfter !== undefined && (typeof requeueAfter !== 'number' || Number.isNaN(requeueAfter))) {
      throw new TypeError('The reconciler returned a requeueAfter that is not a number. Give milliseconds.');
    }
    return result;
  });
}
