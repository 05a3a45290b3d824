// Reads that return a promise.
'use strict';

const assert = require('node:assert/strict');
const { stat } = require('node:fs/promises');
const { test } = require('node:test');
const pk = require('polykern');
const { SLOW } = require('./support');

const slow = pk.CU.buildkernel(SLOW, 'slow')(1, 4);

test('the event loop and its thread pool stay free while reads wait', async () => {
  const m = pk.eval('int[2][2]');
  slow(m, 700);
  let settled = 0;
  const reads = [m.read(), m.read(1), m.read(1, 1), m.read([], 0), m.read(0, 0), m.read(-1, 0)];
  reads.forEach((read) => read.then(() => settled++));
  await stat(__filename);
  await new Promise((resolve) => setTimeout(resolve, 20));
  assert.equal(settled, 0);
  const ones = (length) => new Int32Array(length).fill(1);
  assert.deepEqual(await Promise.all(reads), [ones(4), ones(2), 1, ones(2), 1, 1]);
});

test('a read gives the value at its call, whatever follows', async () => {
  const m = pk.array([[0, 10], [20, 30]], 'int', { order: 'F' });
  slow(m, 50);
  const reads = [m.read(), m[1].read(), m[1].at([null, null, -1]).read(), m.read(0, 1)];
  slow(m, 0);
  m[0][1] = -1;
  m.assign(-2);
  m.free();
  const results = (await Promise.all(reads)).map((read) => (read.length ? [...read] : read));
  assert.deepEqual(results, [[1, 11, 21, 31], [21, 31], [31, 21], 11]);
});

test('more reads than threads each keep their place in the program', async () => {
  const x = pk.eval('int[4]');
  const reads = Array.from({ length: 200 }, (_, i) => {
    slow(x, i === 0 ? 50 : 0);
    return x.read(3);
  });
  assert.deepEqual(await Promise.all(reads), reads.map((_, i) => i + 1));
});

test('elements keep their types, and any view can be read', async () => {
  assert.equal(await pk.array([true], 'bool').read(0), true);
  assert.equal(await pk.array([1], 'long').read(0), 1n);
  assert.deepEqual(await pk.eval('double[0][3]').read(), new Float64Array(0));
  const view = pk.eval('v = int[4]; v[:] = [1, 2, 3, 4]; v[::2]');
  const read = view.read();
  view.assign(0);
  assert.deepEqual(await read, Int32Array.of(1, 3));
});

test('a read outlives the context that is closed behind it', async () => {
  const context = new pk.Context();
  const x = context.eval('int[4]');
  context.CU.buildkernel(SLOW, 'slow')(1, 4)(x, 50);
  const read = x.read(0);
  context.close();
  assert.equal(await read, 1);
  await assert.rejects(x.read(), { code: 'PK_ERR_STATE' });
});

test('bad input and faults reject', async () => {
  await assert.rejects(pk.eval('int[4]').read(4), { code: 'PK_ERR_INDEX' });
  const context = new pk.Context({ backend: 'cpu' });
  const x = context.eval('int[4]');
  context.CU.buildkernel(SLOW, 'slow')(1, 4)(x, 50);
  context.CU.buildkernel('__global__ void stop(int *x) { x[0] = 1; __trap(); }', 'stop')(1, 1)(x);
  await assert.rejects(x.read(), { code: 'PK_ERR_FAULT', message: /stop/ });
  context.close();
});
