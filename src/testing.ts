export { eventually, TestEnvironment } from '@keelson/testing';
export type { CrdSource, EventuallyOptions, RunOptions, TestEnvironmentOptions } from '@keelson/testing';
