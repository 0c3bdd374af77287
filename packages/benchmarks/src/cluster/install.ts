import { toCrd, type Client } from 'keelson';
import { eventually } from 'keelson/testing';
import { Widget } from '../operators/widget.js';
import { loadWidgets } from './widgets.js';

export async function installWidgets(client: Client): Promise<void> {
  await client.create(toCrd(Widget));
  await eventually(() => client.list(Widget));
  // The server holds the first creations of a new kind for seconds. No contestant should meet that.
  await loadWidgets(client, 1);
}
