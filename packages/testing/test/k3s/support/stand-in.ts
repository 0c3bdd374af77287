// Takes the place of @testcontainers/k3s and testcontainers, so that no test looks for a container engine.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createProxy } from 'node:http';
import { connect, createServer, type AddressInfo } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { ControlPlane } from '@keelson/control-plane';

/** Unset until the port forwarder runs. */
let exposed: Set<number> | undefined;

export const TestContainers = {
  async exposeHostPorts(...ports: number[]) {
    exposed = new Set([...(exposed ?? []), ...ports]);
  },
};

const forward = (socket: Duplex, port: number) =>
  pipeline(socket, connect(port, '127.0.0.1'), socket, () => undefined);

export class K3sContainer {
  constructor(image: string) {
    console.log(`image: ${image}`);
  }

  async start() {
    // As in a container, the host has a name only if the forwarder ran first, and only exposed ports answer.
    const knowsHost = exposed !== undefined;
    const proxy = createProxy().on('connect', ({ url = '' }, socket) => {
      const [host, port] = url.split(':');
      if (!knowsHost || host !== 'host.testcontainers.internal' || !exposed?.has(Number(port)))
        return void socket.destroy();
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      forward(socket, Number(port));
    });
    await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
    const variables = {
      HTTPS_PROXY: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
      NO_PROXY: '',
      no_proxy: '',
    };
    Object.assign(process.env, variables);
    const plane = await ControlPlane.start();

    // A remote Docker host: an address that the server's certificate lacks.
    const { port } = new URL(plane.url);
    const remote = createServer((socket) => forward(socket, Number(port)));
    await once(remote.listen(Number(port), '127.0.0.2').unref(), 'listening');
    return {
      getKubeConfig: () => readFileSync(plane.kubeconfig, 'utf8').replace('127.0.0.1', '127.0.0.2'),
      stop: () => plane.stop().then(() => console.log('container stopped')),
    };
  }
}
