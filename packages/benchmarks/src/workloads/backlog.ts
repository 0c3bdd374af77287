import { Observer } from '../cluster/observer.js';
import { nameOf } from '../cluster/widgets.js';
import { Widget } from '../operators/widget.js';
import { timeEdit } from './edit.js';
import { pairs, type Workload } from './workload.js';

export const backlog: Workload = {
  title: (sizes) => `A fresh change during the restart backlog of ${sizes.sync}`,
  // Without priorities, a run only waits the backlog out.
  runs: (name) => (name === 'go-fifo' || name === 'client-node' ? 1 : pairs),
  without: ['keelson-client', 'go-apply', 'bare-node'],

  async measure(bench, contestant) {
    const { client } = bench;
    const { sync: count, backlogReconcileMs: reconcileMs } = bench.options.sizes;
    const namespace = await bench.sharedWidgets(count);
    // The last in a list, and so at the far end of the backlog.
    const name = nameOf(count);
    const revision = (await client.get(Widget, { namespace, name })).spec.revision + 1;
    const observer = await Observer.start(client, { namespace, fields: `metadata.name=${name}` }, 1);

    const figures = await bench.run(
      'backlog',
      contestant,
      { namespace, mode: 'backlog', reconcileMs },
      async (operator) => {
        await operator.ready();
        const { reconciles } = await operator.reconciles(1);
        if (reconciles >= count) throw new Error('The backlog was gone before the change. Use more objects.');
        const edit = timeEdit(client, observer, { namespace, ordinal: count, revision });
        return { 'spec to status ms': await operator.during('to answer the change', edit) };
      },
    );
    observer.stop();
    return figures;
  },
};
