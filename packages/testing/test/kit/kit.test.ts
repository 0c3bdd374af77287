import { describeCrashCheck } from './crash-check.js';
import { describeCrashRuns } from './crash-runs.js';
import { describeHelpers } from './helpers.js';
import { useShared } from './shared.js';

describe('the test kit', () => {
  useShared();
  describe('crash check', describeCrashCheck);
  describe('runs of the crash check', describeCrashRuns);
  describe('helpers', describeHelpers);
});
