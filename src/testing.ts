export { eventually, TestEnvironment } from '@keelson/testing';
export type { CrdSource, EventuallyOptions, TestEnvironmentOptions } from '@keelson/testing';
