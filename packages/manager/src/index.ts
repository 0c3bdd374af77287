export { isComponent, type Component } from './components.js';
export { activityOf, interiorOf } from './interior.js';
export { Manager } from './manager.js';
export type { ManagerOptions } from './options.js';
export type { Runnable, RunnableContext } from './runnable.js';
