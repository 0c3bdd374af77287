// As api.ts, for `keelson/testing`.
import { shareEnvironment } from 'keelson/testing';
import { Website } from './api.js';

export const shared = shareEnvironment({ crds: [Website] });
export const mochaHooks = shared.hooks;
export const toolsOf = ({ env } = shared) => ({
  relay: env.relay,
  nodes: env.nodes,
  user: env.createUser([]),
});
