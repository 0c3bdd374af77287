import type { Draft } from '@keelson/resource';
import { Deployment, Pod, type Container, type PodSpec } from '@keelson/resource/kinds';

const labels = { app: 'a' };

export function container(name: string, fields: Partial<Container> = {}): Container {
  return { name, image: 'a', ...fields };
}

export function draftDeployment(spec: Partial<PodSpec> = {}, name = 'a'): Draft<Deployment> {
  const template = { metadata: { labels }, spec: { containers: [container('app')], ...spec } };
  return Deployment.make({ metadata: { name }, spec: { selector: { matchLabels: labels }, template } });
}

export function draftPod(name = 'a'): Draft<Pod> {
  return Pod.make({ metadata: { name }, spec: { containers: [container('app')] } });
}

/** A change to what this returns throws. */
export function frozen<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
