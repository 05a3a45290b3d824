// The programs of python/array_programs.py, from JavaScript. See docs/internals/benchmarks.md.
'use strict';

const readline = require('node:readline');
const pk = require('polykern');

const { add, subtract, multiply, divide, exp, maximum, where, greater, equal } = pk.CU;

/** @typedef {pk.DeviceArray<any>} Values */

/** @type {Record<string, (...arrays: Values[]) => Values[]>} */
const programs = {
  heat(u) {
    const inner = u.at([1, -1], [1, -1]);
    let around = add(u.at([2], [1, -1]), u.at([0, -2], [1, -1]));
    around = add(add(around, u.at([1, -1], [2])), u.at([1, -1], [0, -2]));
    inner.assign(add(inner, multiply(0.2, subtract(around, multiply(4, inner)))));
    return [u];
  },

  cg(x, r, p, rs) {
    const d = p.at([1, -1]);
    const q = subtract(subtract(multiply(2.01, d), p.at([2])), p.at([0, -2]));
    const alpha = divide(rs, multiply(d, q).sum({ keepdims: true }));
    x = add(x, multiply(alpha, d));
    r = subtract(r, multiply(alpha, q));
    const next = multiply(r, r).sum({ keepdims: true });
    d.assign(add(r, multiply(divide(next, rs), d)));
    return [x, r, p, next];
  },

  kmeans(centres, points, ids) {
    const gap = subtract(points.reshape([points.length, 1, -1]), centres);
    const labels = multiply(gap, gap).sum({ axis: 2 }).argmin({ axis: 1 });
    const member = equal(labels.reshape([-1, 1]), ids).astype('float32');
    return [divide(member.T.matmul(points), member.sum({ axis: 0 }).reshape([-1, 1]))];
  },

  option(s, average, _price, z) {
    s = multiply(s, exp(add(1e-4, multiply(0.01, z))));
    s = where(greater(s, 102), subtract(204, s), s);
    average = add(multiply(0.5, average), multiply(0.5, s));
    return [s, average, maximum(subtract(average, 80), 0).mean({ keepdims: true })];
  },
};

const [name, stateCount, ...paths] = process.argv.slice(2);
/** @type {Values[]} */
const first = paths.map((path) => pk.CU.load(path));
const constants = first.splice(Number(stateCount));
let state = first;

/** Reading an element of each array makes sure that it has been computed. */
function wait() {
  for (const array of state) array.reshape([-1]).at(0);
  pk.synchronize();
}

/** @type {(steps: number) => number} */
function run(steps) {
  state = first.map((array) => array.copy());
  wait();
  const start = process.hrtime.bigint();
  for (let step = 0; step < steps; step++) state = programs[name](...state, ...constants);
  wait();
  return Number(process.hrtime.bigint() - start) / 1e9;
}

/** @type {(request: string) => number} */
function answer(request) {
  if (request === 'compiling') return pk.stats().compiling;
  if (request !== 'save') return run(Number(request));
  state.forEach((array, i) => pk.CU.save(paths[i], array));
  return 0;
}

readline.createInterface({ input: process.stdin }).on('line', (line) => console.log(answer(line)));
