// Each drain cordons as a field manager of its own. The server then keeps the node cordoned for as long as
// any drain, or an admin who did it first, still wants that.
import type { Client } from 'keelson';
import { Node } from 'keelson/kinds';
import type { NodeDrain } from './api.js';

const holderOf = ({ metadata }: NodeDrain): string => `drain.example.com/${metadata.uid}`;

export async function cordon(client: Client, node: Node, drain: NodeDrain): Promise<void> {
  const { name, uid, annotations } = node.metadata;
  const holder = holderOf(drain);
  if (node.spec.unschedulable && annotations?.[holder]) return;
  // With the uid, the apply cannot bring back a node that was just deleted.
  const metadata = { name, uid, annotations: { [holder]: drain.metadata.name } };
  await client.apply(Node.make({ metadata, spec: { unschedulable: true } }), {
    fieldManager: holder,
    force: true,
  });
}

export async function uncordon(client: Client, node: Node, drain: NodeDrain): Promise<void> {
  const { name, uid } = node.metadata;
  await client.apply(Node.make({ metadata: { name, uid } }), { fieldManager: holderOf(drain) });
}
