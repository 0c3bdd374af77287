import { describeSuite } from './suite.js';

describeSuite({ describe, beforeEach, it });
