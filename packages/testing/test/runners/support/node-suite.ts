import { after, afterEach, before, beforeEach, describe, it } from 'node:test';
import { describeSuite, shared } from './suite.js';

before(shared.hooks.beforeAll);
beforeEach(shared.hooks.beforeEach);
afterEach(shared.hooks.afterEach);
after(shared.hooks.afterAll);

describeSuite({ describe, beforeEach, it });
