// What a bundler gets in place of load-in-node.ts, by the "imports" of package.json. It can drop a static
// import that nothing uses, but esbuild writes a chunk for every dynamic one.
import { WebSocketHandler } from '@kubernetes/client-node/dist/web-socket-handler.js';

export function loadWebSocketHandler(): Promise<typeof WebSocketHandler> {
  return Promise.resolve(WebSocketHandler);
}
