// Reconciles one Website through the project's own client-node, and prints what that then reads.
import { CoreV1Api, KubeConfig } from '@kubernetes/client-node';
import { isConditionTrue, Manager } from 'keelson';
import { eventually, TestEnvironment } from 'keelson/testing';
import { sample, Website } from './api.js';
import { WebsiteReconciler } from './components.js';

const env = await TestEnvironment.start({ crds: [Website] });
const kubeconfig = new KubeConfig();
kubeconfig.loadFromFile(env.kubeconfig);
const manager = new Manager({ kubeconfig, log: env.log }).add(new WebsiteReconciler());
try {
  await manager.start();
  const { metadata: key } = await manager.client.create(sample);
  await eventually(async () => isConditionTrue(await env.client.get(Website, key), 'Ready'), {
    timeout: 30_000,
  });
  const handedBack = await manager.client.kubeConfig(KubeConfig);
  const { data } = await handedBack.makeApiClient(CoreV1Api).readNamespacedConfigMap(key);
  console.log(JSON.stringify({ node: process.versions.node, data }));
} finally {
  await manager.stop();
  await env.stop();
}
