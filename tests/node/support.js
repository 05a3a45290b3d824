'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const path = require('node:path');

const ROOT = path.resolve(__dirname, '../..');

// Waits for the clock and then adds 1, on either back end.
const SLOW = `
__global__ void slow(int *x, int milliseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < milliseconds * 1000000ull);
    x[threadIdx.x] += 1;
}`;

const NO_GPU_NOTICE = /^polykern: .*no GPU was found.*\n/m;

// Gives standard output, and requires status 0 and nothing on standard error.
function runNode(args, options = {}) {
  const child = spawnSync(process.execPath, args, { encoding: 'utf8', timeout: 12e4, ...options });
  assert.equal(child.stderr.replace(NO_GPU_NOTICE, ''), '');
  assert.equal(child.status, 0);
  return child.stdout;
}

// Runs a function in a new process, with the package and the source of `slow` as its arguments.
const sourceFor = (body) => `(${body})(require('polykern'), ${JSON.stringify(SLOW)})`;
const runAlone = (body) => runNode(['-e', sourceFor(body)]);

module.exports = { ROOT, SLOW, runAlone, runNode, sourceFor };
