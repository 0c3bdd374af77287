// An operator whose reconcile ends when a line arrives on its standard input.
import { once } from 'node:events';
import { Reconciler, type Context } from '@keelson/controller';
import { Thing } from '../../../../test/support/kinds.js';
import { Manager } from '../../src/index.js';

class SlowReconciler extends Reconciler<Thing> {
  readonly kind = Thing;

  async reconcile(thing: Thing, { client, log }: Context): Promise<void> {
    log.info('Working');
    await once(process.stdin, 'data');
    process.stdin.destroy();
    await client.status().apply({ ...thing, status: { note: 'drained' } });
  }
}

// A real process 1 needs a PID namespace, which takes rights that a test may lack.
if (process.argv[3] === 'as-process-1') Object.defineProperty(process, 'pid', { value: 1 });

await new Manager({ cache: { namespaces: [process.argv[2]!] } }).add(new SlowReconciler()).run();
