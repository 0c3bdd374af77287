import { defineParallelSuite } from './parallel-suite.js';

defineParallelSuite();
