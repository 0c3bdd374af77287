import { describeClock } from './clock.js';
import { describeCrashCheck } from './crash-check.js';
import { describeCrashRuns } from './crash-runs.js';
import { describeExplore } from './explore.js';
import { describeFarDependents } from './far-dependents.js';
import { describeHelpers } from './helpers.js';
import { describeOracles } from './oracles.js';
import { describeReconcile } from './reconcile.js';
import { useShared } from './shared.js';
import { describeStandIns } from './stand-ins.js';

describe('the test kit', () => {
  useShared();
  describe('crash check', describeCrashCheck);
  describe('runs of the crash check', describeCrashRuns);
  describe('helpers', describeHelpers);
  describe('one reconcile', describeReconcile);
  describe('clock', describeClock);
  describe('explore', describeExplore);
  describe('the oracles of explore', describeOracles);
  describe('the values of embedded types', describeStandIns);
  describe('far dependents', describeFarDependents);
});
