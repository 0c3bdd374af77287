import { join } from 'node:path';

export const packageDirectory = join(import.meta.dirname, '..');
export const root = join(packageDirectory, '..', '..');
