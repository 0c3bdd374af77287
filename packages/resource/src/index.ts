export * from './json.js';
export * from './kind.js';
export * from './object.js';
