// Selectors, complex numbers and tuples, in JavaScript's own forms.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const pk = require('polykern');
const { ROOT } = require('./support');

const { CU, Complex } = pk;
const matrix = () => pk.array([[1, 2, 3], [4, 5, 6]], 'int32');

test('a selector is a new axis, an ellipsis, a mask or indices', async () => {
  const m = matrix();
  assert.deepEqual(m.at([], null, [1]).shape, [2, 1, 2]);
  assert.deepEqual(m.at('...', -1).toArray(), [3, 6]);
  assert.deepEqual(m.at([false, true], Int32Array.of(2, 0)).toArray(), [6, 4]);
  assert.deepEqual(m.at(0, [[2], [0]]).toArray(), [[3], [1]]);
  m.assign([0, 9], '...', [true, false, true]);
  assert.deepEqual(await m.read(CU.greater(m, 1)), Int32Array.of(2, 9, 5, 9));
  assert.equal(await m.read('...', 1, 1), 5);
});

test('a bad selector throws, and so does an array in brackets', () => {
  const m = matrix();
  const mask = CU.greater(m, 1);
  for (const bad of [undefined, 'x', [0, 1, 1, 1]]) {
    assert.throws(() => m.at(bad), { code: 'PK_ERR_TYPE' });
  }
  assert.throws(() => m.at(Float32Array.of(0)), { code: 'PK_ERR_INDEX' });
  assert.throws(() => m[mask], /use at/);
  assert.throws(() => (m[mask] = 0), /use at/);
  assert.throws(() => (m[[0, 1]] = 0), /use at/);
  assert.deepEqual(m.toArray(), matrix().toArray());
});

test('complex arrays are read as Complex numbers, or in bulk as pairs', async () => {
  const z = pk.array([[1, new Complex(2, -3)]]);
  assert.equal(z.type, 'complex128');
  assert.deepEqual(z.toArray(), [[new Complex(1), new Complex(2, -3)]]);
  assert.deepEqual(z.astype('complex64').toTypedArray(), Float32Array.of(1, 0, 2, -3));
  assert.deepEqual(await z.read(0, 1), new Complex(2, -3));
  assert.deepEqual(await z.read(0, [null, null, -1]), Float64Array.of(2, -3, 1, 0));
  assert.equal(String(z[0][1]), '2-3i');
  assert.throws(() => new Complex('1'), { code: 'PK_ERR_TYPE' });
});

test('a tuple is a plain Array, whose names are not enumerated', () => {
  const found = CU.linalg.slogdet([[-1]]);
  assert.deepEqual(found, [-1, 0]);
  assert.deepEqual([found.sign, found.logabsdet], [-1, 0]);
});

test('the declarations name exactly the members of an array', () => {
  const text = fs.readFileSync(path.join(ROOT, 'bindings/node/lib/index.d.ts'), 'utf8');
  const [body] = text.match(/^export interface DeviceArray.*?^}/ms);
  const declared = body.match(/(?<=^ {2}(readonly )?)\w+(?=[:(])/gm);
  const { addon } = require(path.join(require.resolve('polykern'), '../addon'));
  const m = matrix();
  const { owner, handle } = m[Object.getOwnPropertySymbols(m)[0]];
  const own = Object.getOwnPropertyNames(Object.getPrototypeOf(m));
  const defined = new Set([...addon.members(owner, handle), ...own, 'pointer']); // never listed
  ['constructor', 'toString'].forEach((name) => defined.delete(name));
  assert.deepEqual(new Set(declared), defined);
});

test('the declarations name exactly the functions of nn', () => {
  const text = fs.readFileSync(path.join(ROOT, 'bindings/node/lib/index.d.ts'), 'utf8');
  const [body] = text.match(/^export interface NeuralNetworks.*?^}/ms);
  assert.deepEqual(new Set(body.match(/(?<=^ {2})\w+(?=[:(])/gm)), new Set(Object.keys(CU.nn)));
});
