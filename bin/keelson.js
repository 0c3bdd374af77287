#!/usr/bin/env node
import { main } from '@keelson/cli';

const flushed = (stream) => new Promise((resolve) => stream.write('', resolve));

void main(process.argv.slice(2)).then(async (code) => {
  await Promise.all([flushed(process.stdout), flushed(process.stderr)]);
  // A project's code, once loaded, may hold a timer or a connection open.
  process.exit(code);
});
