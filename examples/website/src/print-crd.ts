import { toCrd } from 'keelson';
import { Website } from './api.js';

console.log(JSON.stringify(toCrd(Website), null, 2));
