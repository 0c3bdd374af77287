import type { Settings } from '../operators/settings.js';

export const contestantNames = [
  'keelson',
  'keelson-apply',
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
