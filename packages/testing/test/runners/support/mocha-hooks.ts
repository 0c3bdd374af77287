import { shared } from './suite.js';

export const mochaHooks = shared.hooks;
