export { Cancellation, eitherSignal, type Signal } from './cancellation.js';
export {
  assertDuration,
  buildClock,
  longestTimer,
  systemClock,
  type CancelTimer,
  type Clock,
} from './clock.js';
export { Poller } from './poller.js';
export { toError } from './to-error.js';
export { abortable, jitteredBackoff, pause, shareNextRun, sleep, withDeadline } from './wait.js';
export { TokenBucket } from './token-bucket.js';
export { Fifo } from './fifo.js';
export { Semaphore } from './semaphore.js';
