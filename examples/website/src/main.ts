import { Manager } from 'keelson';
import { WebsiteReconciler } from './reconciler.js';

// Connects as kubectl would, or as the pod's account, and runs until SIGTERM or Ctrl-C.
const manager = new Manager();
manager.add(new WebsiteReconciler());
await manager.run();
