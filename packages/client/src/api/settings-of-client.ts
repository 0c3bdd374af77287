import type { Client } from './client.js';
import type { ClientSettings } from './requests.js';

/** Users can build a `Client` by hand, so it gains no member. Free functions such as `exec` use this method instead. */
export const readSettings = Symbol.for('keelson.readSettings');

export function getSettings(client: Client, caller: string): ClientSettings {
  const settings = (client as Client & { [readSettings]?: () => ClientSettings })[readSettings]?.();
  if (settings) return settings;
  throw new TypeError(
    `${caller}() needs a client that Keelson made. Pass one from connect(), a manager or a context.`,
  );
}
