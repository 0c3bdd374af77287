export { assertRoundTrips, eventually, TestEnvironment } from '@keelson/testing';
export type {
  CrdSource,
  EventuallyOptions,
  RoundTripOptions,
  RunOptions,
  TestEnvironmentOptions,
} from '@keelson/testing';
