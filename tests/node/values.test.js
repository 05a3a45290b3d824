// What is JavaScript's own in arrays and values. The conformance suite has the rest.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { inspect } = require('node:util');
const vm = require('node:vm');
const pk = require('polykern');

const ramp = (length) => pk.array(Int32Array.from({ length }, (_, i) => i));
const detach = (buffer) => structuredClone(buffer, { transfer: [buffer] });

test('an array works where an array-like or an iterable is expected', () => {
  const a = ramp(3);
  const bytes = Buffer.alloc(3);
  bytes.set(a);
  assert.deepEqual([...bytes], [0, 1, 2]);
  assert.deepEqual(Array.from(a), [0, 1, 2]);
  assert.deepEqual(Array.prototype.map.call(a, (v) => 2 * v), [0, 2, 4]);
  assert.equal(JSON.stringify({ a }), '{"a":[0,1,2]}');
  assert.equal(inspect(a), String(a));
  assert.match(inspect(a), /int32/);
  assert.equal(a.nothing, undefined);
  a.label = 'mine';
  assert.equal(a.label, 'mine');
});

test('a bad index throws, and stores nothing', () => {
  const a = ramp(3);
  for (const index of [3, -1, 1.5, NaN, Infinity, -Infinity, 2 ** 32, 2 ** 64]) {
    assert.throws(() => a[index], { name: 'RangeError', code: 'PK_ERR_INDEX' });
    assert.throws(() => (a[index] = 9), { code: 'PK_ERR_INDEX' });
  }
  assert.throws(() => a.at(-4), { code: 'PK_ERR_INDEX' });
  assert.throws(() => a.at(0, 0), { code: 'PK_ERR_INDEX' });
  assert.throws(() => a.at('1'), { name: 'TypeError', code: 'PK_ERR_TYPE' });
  assert.throws(() => a.at([0, 3, 0]), { code: 'PK_ERR_VALUE' });
  assert.throws(() => (a.length = 0), TypeError);
  assert.deepEqual(a.toArray(), [0, 1, 2]);
});

test("ranges follow Array's slice, and step either way", () => {
  const a = ramp(5);
  const ends = [undefined, -9, -5, -2, 0, 2, 5, 9];
  for (const start of ends) {
    for (const stop of ends) {
      assert.deepEqual(a.at([start, stop]).toArray(), [0, 1, 2, 3, 4].slice(start, stop));
    }
  }
  assert.deepEqual(a.at([null, null, -2]).toArray(), [4, 2, 0]);
  assert.deepEqual(a.at([9, 1, -1]).toArray(), [4, 3, 2]);
  assert.deepEqual(a.at([-9, null, -1]).toArray(), []);
  assert.equal(a.at(-1), 4);
});

test('copies are row by row, whatever the order of storage', () => {
  const rows = [[1, 2, 3], [4, 5, 6]];
  const m = pk.array(rows, 'short', { order: 'F' });
  assert.deepEqual([m.type, m.shape], ['int16', [2, 3]]);
  assert.deepEqual(m.toTypedArray(), Int16Array.from(rows.flat()));
  assert.deepEqual(pk.array(m).toArray(), rows);
  assert.deepEqual(m.at([], 1).toArray(), [2, 5]);
  assert.deepEqual(pk.array([true, false], 'bool').toArray(), [true, false]);
  assert.deepEqual(pk.array([1.5], 'half').toTypedArray(), Float32Array.of(1.5));
  assert.throws(() => pk.array([[1], [2, 3]]), RangeError);
  assert.throws(() => pk.array(3), TypeError);
});

test('a long array of numbers converts as a short one does', () => {
  const numbers = Array.from({ length: 100 }, (_, i) => i - 50);
  const a = pk.array(numbers, 'long');
  assert.deepEqual(a.toArray(), numbers.map(BigInt));
  for (const bad of [0.5, 2 ** 53, '1', undefined]) {
    assert.throws(() => a.copyFrom([...numbers.slice(1), bad]), { code: /PK_ERR_(VALUE|TYPE)/ });
  }
  assert.equal(a[0], -50n);
  a.copyFrom([...numbers.slice(1), 2n ** 62n + 1n], undefined);
  assert.equal(a[99], 2n ** 62n + 1n);
});

test('a row that is asked for again is current, and is gone once its array is freed', () => {
  const m = pk.array([[1, 2], [3, 4]]);
  assert.deepEqual([m[0][1], m[1][1], m[1][0]], [2, 4, 3]);
  m.assign(7);
  assert.equal(m[1][0], 7);
  m.free();
  assert.throws(() => m[1], { code: 'PK_ERR_STATE' });
});

test('each typed array keeps its type and its offset', () => {
  const classes = [
    Int8Array, Uint8Array, Int16Array, Uint16Array, Int32Array, Uint32Array,
    Float32Array, Float64Array, BigInt64Array, BigUint64Array,
  ];
  for (const Dense of classes) {
    const part = Dense.from([1, 2, 3], Dense.name.startsWith('Big') ? BigInt : Number).subarray(1);
    assert.deepEqual(pk.array(part).toTypedArray(), part);
  }
  assert.equal(pk.array(new Uint8ClampedArray(1)).type, 'uint8');
  assert.deepEqual(pk.array(new DataView(Uint8Array.of(1, 2, 3).buffer, 1)).toArray(), [2, 3]);
  assert.deepEqual(pk.array(new Float32Array(0)).toArray(), []);
});

test('64-bit elements are BigInts, and a number that may have been rounded is refused', () => {
  const a = pk.eval('uint64[2]');
  a[0] = 2n ** 64n - 1n;
  a[1] = 5;
  assert.deepEqual([...a, a.at(1)], [2n ** 64n - 1n, 5n, 5n]);
  for (const bad of [2 ** 53, 2n ** 64n, -1n]) assert.throws(() => (a[0] = bad), RangeError);
  assert.equal(pk.eval('9007199254740991'), Number.MAX_SAFE_INTEGER);
  assert.equal(pk.eval('9007199254740993'), 2n ** 53n + 1n);
  assert.equal(pk.array([-0])[0], -0);
});

test('a detached buffer is refused', () => {
  const dense = new Int32Array(4);
  detach(dense.buffer);
  assert.throws(() => ramp(4).copyTo(dense), { code: 'PK_ERR_STATE', message: /detached/ });
  assert.throws(() => ramp(4).copyFrom(dense), { code: 'PK_ERR_STATE' });
});

test('a callback that detaches a buffer which its call has seen ends that call', () => {
  const dense = pk.CU.Map.arg('dense');
  const steps = [dense.map(pk.CU.DeviceArray.map('int')), dense.map((it) => detach(it.buffer))];
  const run = pk.CU.Map(assert.fail, ...steps);
  assert.throws(() => run(Int32Array.of(1, 2)), { code: 'PK_ERR_STATE', message: /while a call/ });
});

test('a resized buffer is seen at its new length', { skip: !ArrayBuffer.prototype.resize }, () => {
  const buffer = new ArrayBuffer(16, { maxByteLength: 16 });
  const [tracking, fixed] = [new Int32Array(buffer), new Int32Array(buffer, 0, 4)];
  buffer.resize(8);
  assert.throws(() => ramp(4).copyTo(tracking), /only 2/);
  assert.throws(() => ramp(4).copyTo(fixed), /only 0/);
  ramp(2).copyTo(tracking);
  assert.deepEqual([...tracking], [0, 1]);
});

test('whatever a callback throws comes back as itself', () => {
  for (const thrown of [new Error('mine'), 'text', undefined]) {
    const source = Object.defineProperty([0], 0, {
      get() {
        throw thrown;
      },
    });
    assert.throws(() => ramp(1).copyFrom(source), (error) => error === thrown);
  }
  assert.throws(() => ramp(1).copyTo(Object.freeze([0])), /read-only/);
});

test('kernels are functions with members, and take keywords from any realm', () => {
  const source = '__global__ void fill(int *x, int2 v) { x[0] = N + v.y; }';
  const fill = pk.CU.buildkernel(source, 'fill', vm.runInNewContext('({ defines: { N: 4 } })'));
  const [configured, x] = [fill([1, 1], 1), ramp(1)];
  assert.equal(configured(x, [0, 1]), configured);
  assert.equal(x[0], 5);
  configured.apply(null, [x, Int32Array.of(0, 2)]);
  assert.equal(x[0], 6);
  assert.deepEqual([fill.name, fill.launchCount, fill.then], ['fill', 2, undefined]);
  assert.deepEqual(fill.parameters[0], { name: 'x', type: 'int*', access: 'inout' });
  assert.ok('ptx' in fill && Object.keys(fill).includes('ptx'));
  assert.ok(Object.keys(pk.CU).includes('buildkernel'));
  assert.match(inspect(fill), /kernel fill/);
  assert.equal(`${fill}`, inspect(fill));
  assert.throws(() => (fill.name = 'other'), TypeError);
  assert.throws(() => configured(x, Symbol('v')), TypeError);
  assert.throws(() => configured(...new Array(100).fill(x)), /not 100/);
});

test('a method stays bound to its array, however often it is looked up', () => {
  const [first, second] = [ramp(3).sum, ramp(4).sum];
  assert.deepEqual([second(), first(), second({ keepdims: true }).length], [6, 3, 1]);
  assert.equal(`${second}`, `${first}`);
  pk.CU.TOOLS.assign('total', second);
  assert.equal(pk.eval('total()'), 6);
});

test('a struct arrives as its bytes, padding included', () => {
  const source = `struct S { char c; double d; };
    __global__ void k(char a, S s, double *out) { *out = a + s.c + s.d; }`;
  const run = pk.CU.buildkernel(source, 'k')(1, 1);
  const [s, out] = [new DataView(new ArrayBuffer(16)), pk.eval('double[1]')];
  s.setInt8(0, 20);
  s.setFloat64(8, 0.5, true);
  run(100, s, out);
  assert.equal(out[0], 120.5);
  assert.throws(() => run(100, new ArrayBuffer(9), out), /16 bytes, padding included, not 9/);
});

test('a short destination is refused untouched', () => {
  const target = new Int32Array(3);
  assert.throws(() => ramp(4).copyTo(target), /has only/);
  assert.deepEqual(target, new Int32Array(3));
});

test('what contains itself, or nests without end, is refused', () => {
  const [list, record] = [[], {}];
  list.push(list);
  record.a = record;
  assert.throws(() => pk.array(list), /deep|dimensions/);
  assert.throws(() => ramp(1).copyFrom(list), /deep/);
  assert.throws(() => pk.CU.buildkernel('', 'k', { defines: record }), TypeError);
  assert.throws(() => pk.eval('deep = []; for i in 0..100000 { deep = [deep] }; deep'), /deep/);
});

test('a context checks its options and its source', () => {
  const context = new pk.Context({ backend: 'cpu', execution: undefined });
  assert.equal(context.backend, 'cpu');
  assert.throws(() => context.eval('float['), { name: 'SyntaxError', code: 'PK_ERR_SYNTAX' });
  assert.throws(() => context.eval('nothing'), ReferenceError);
  assert.throws(() => context.eval(), TypeError);
  assert.throws(() => context.eval('1\0'), /NUL/);
  assert.throws(() => new pk.Context({ backend: 'abacus' }), /cuda/);
  assert.throws(() => new pk.Context('cpu'), TypeError);
  context.close();
  context.close();
  assert.throws(() => context.stats(), { code: 'PK_ERR_STATE' });
});

test('Polyglot knows two languages', () => {
  assert.equal(pk.Polyglot.eval('js', '(x) => x + 1')(1), 2);
  assert.equal(pk.Polyglot.eval('grcuda', 'float[3]').length, 3);
  assert.throws(() => pk.Polyglot.eval('R', '1'), /No language for id R found/);
});

test('a Map is saved by its entries, and a Set is refused', (t) => {
  const { CU } = pk;
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'polykern-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const file = path.join(folder, 'model.safetensors');
  CU.save(file, new Map([['size', CU.ones(2)], ['a.b', CU.zeros(1)]]));
  assert.throws(() => CU.save(file, new Set([CU.ones(2)])), /a tensor's name/);
  const loaded = Object.entries(CU.load(file)).map(([name, array]) => [name, [...array]]);
  assert.deepEqual(loaded, [['size', [1, 1]], ['a.b', [0]]]);
});
