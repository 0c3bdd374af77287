import { Manager, type ManagerOptions, type RequestMiddleware, type Resource } from 'keelson';
import { Histogram } from 'prom-client';
import { Bucket } from './api.js';
import { BucketReconciler } from './reconciler.js';

// "keelson generate" and "keelson dev" read these two exports.
export const resources: Resource[] = [Bucket];

export function createManager(
  options: ManagerOptions,
  cloudUrl = process.env.CLOUD_URL ?? 'http://127.0.0.1:9000',
): Manager {
  const timeWrites: RequestMiddleware = ({ method }, next) =>
    method === 'GET' ? next() : next().finally(latency.startTimer({ method }));
  const manager = new Manager({ userAgent: 'bucket-operator', middleware: [timeWrites], ...options });
  const latency: Histogram = new Histogram({
    name: 'bucket_api_write_seconds',
    help: 'How long writes to the Kubernetes API take',
    labelNames: ['method'],
    registers: [manager.registry],
  });
  manager.add(new BucketReconciler(cloudUrl, manager.registry));
  return manager;
}
