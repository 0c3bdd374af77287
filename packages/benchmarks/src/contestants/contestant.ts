import type { Settings } from '../operators/settings.js';

export const contestantNames = [
  'keelson',
  'keelson-client',
  'baseline',
  'baseline-client',
  'go-priority',
  'go-fifo',
  'go-apply',
  'client-node',
  'bare-node',
] as const;
export type ContestantName = (typeof contestantNames)[number];

export interface Contestant {
  name: ContestantName;
  program: string;
  args: string[];
  settings: Partial<Settings>;
}

export const isKeelson = (name: ContestantName): boolean => name.startsWith('keelson');
export const isGo = (name: ContestantName): boolean => name.startsWith('go-');
export const isBaseline = (name: ContestantName): boolean => name.startsWith('baseline');

/** A baseline runs wherever the same variant of today's Keelson does. */
export const toCurrent = (name: ContestantName): ContestantName =>
  name.replace('baseline', 'keelson') as ContestantName;
