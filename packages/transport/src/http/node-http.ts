/** An `import` of it reads every export, and `WebSocket` then loads all of undici: 9 MiB, and a tenth of the start's CPU. */
export const http = process.getBuiltinModule('node:http');
