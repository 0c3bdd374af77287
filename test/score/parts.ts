// Schemas and bodies that several operators use.
import { isInvalid, TerminalError } from 'keelson';
import { Deployment, type Container, type PodSpec, type PodTemplateSpec } from 'keelson/kinds';
import * as z from 'zod';

export const api = { group: 'score.example.com', version: 'v1' } as const;

export const nameSchema = z.string().regex(/^[a-z][a-z0-9]{0,9}$/);

export interface PodParts {
  container?: Partial<Container>;
  pod?: Partial<PodSpec>;
  annotations?: Record<string, string>;
}

/** The selector and the template of a workload. */
export function buildPods(name: string, { container, pod, annotations }: PodParts = {}) {
  const labels = { app: name };
  const template: PodTemplateSpec = {
    metadata: { labels, annotations },
    spec: { containers: [{ name: 'main', image: 'server:1', ...container }], ...pod },
  };
  return { selector: { matchLabels: labels }, template };
}

export function buildDeployment(name: string, parts: PodParts & { replicas?: number } = {}) {
  return Deployment.make({
    metadata: { name },
    spec: { replicas: parts.replicas, ...buildPods(name, parts) },
  });
}

/** For a `catch`. No retry mends a body that the server finds invalid, so the user is told. */
export function refuseInvalid(error: unknown): never {
  throw isInvalid(error) ? new TerminalError(error.message) : error;
}
