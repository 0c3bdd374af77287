import { describeCrashCheck } from './crash-check.js';
import { describeHelpers } from './helpers.js';
import { useShared } from './shared.js';

describe('the test kit', () => {
  useShared();
  describe('crash check', describeCrashCheck);
  describe('helpers', describeHelpers);
});
