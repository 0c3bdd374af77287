// Takes the place of @testcontainers/k3s, so that no test looks for a container engine.
import { readFileSync } from 'node:fs';
import { ControlPlane } from '@keelson/control-plane';

export class K3sContainer {
  constructor(image: string) {
    console.log(`image: ${image}`);
  }

  async start() {
    const plane = await ControlPlane.start();
    return {
      getKubeConfig: () => readFileSync(plane.kubeconfig, 'utf8'),
      stop: () => plane.stop().then(() => console.log('container stopped')),
    };
  }
}
