import { createServer } from 'node:https';
import { serveExec, type ControlPlane, type ExecHandler } from '@keelson/control-plane';
import { listen, trackSockets } from '@keelson/tls';

const unscripted: ExecHandler = () => {
  throw new Error('No container runs on a simulated node. Script the answer with env.nodes.onExec(handler).');
};

/** The loopback server to which the API server passes an exec in a simulated pod. */
export interface Kubelet {
  readonly port: number;
  handler: ExecHandler | undefined;
  stop(): void;
}

export async function startKubelet(plane: ControlPlane): Promise<Kubelet> {
  // Any certificate will do, as the API server is given no authority for kubelets.
  const server = createServer(await plane.issueClientCertificate('kubelet'), (_, response) => {
    response.writeHead(400).end('No container runs on a simulated node.');
  });
  const sockets = trackSockets(server);
  const kubelet: Kubelet = {
    port: Number(new URL(await listen(server, '127.0.0.1', 0)).port),
    handler: undefined,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  server.on('upgrade', (request, socket) => void serveExec(request, socket, kubelet.handler ?? unscripted));
  return kubelet;
}
