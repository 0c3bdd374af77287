import type { WebSocketHandler } from '@kubernetes/client-node/dist/web-socket-handler.js';

/** One module of client-node, on first use. The whole package takes a second and 70 MiB to load. */
export async function loadWebSocketHandler(): Promise<typeof WebSocketHandler> {
  return (await import('@kubernetes/client-node/dist/web-socket-handler.js')).WebSocketHandler;
}
