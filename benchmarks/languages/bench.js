// What launches, elements and copies cost from JavaScript. See docs/internals/benchmarks.md.
'use strict';

const pk = require('polykern');

const [source, ...counts] = process.argv.slice(2);
const [rounds, launches, elements, doubles] = counts.map(Number);
const bump = pk.CU.buildkernel(source, 'bump')(1, 32);

/** @type {(measure: string, work: () => void) => void} */
function timed(measure, work) {
  const start = process.hrtime.bigint();
  work();
  console.log(measure, Number(process.hrtime.bigint() - start) / 1e9);
}

/** @type {(measure: string, actual: number, expected: number) => void} */
function check(measure, actual, expected) {
  if (actual !== expected) throw new Error(`${measure}: got ${actual}, not ${expected}`);
}

function timeLaunches() {
  const x = pk.CU.DeviceArray('double', 32);
  for (let round = 0; round < rounds; round++) {
    timed('launch', () => {
      for (let i = 0; i < launches; i++) bump(x);
      pk.synchronize();
    });
    check('launch', x[31], (round + 1) * launches);
  }
}

function timeElements() {
  const x = pk.CU.DeviceArray('double', elements);
  for (let round = 0; round < rounds; round++) {
    timed('set', () => {
      for (let i = 0; i < elements; i++) x[i] = i + round;
    });
    check('set', x[elements - 1], elements - 1 + round);
    let total = 0;
    timed('get', () => {
      for (let i = 0; i < elements; i++) total += x[i];
    });
    check('get', total, (elements * (elements - 1)) / 2 + elements * round);
  }
}

function timeCopies() {
  const x = pk.CU.DeviceArray('double', doubles);
  const ramp = new Float64Array(doubles).map((_, i) => i);
  const target = new Float64Array(doubles).fill(-1);
  for (let round = 0; round < rounds; round++) {
    timed('copy-in', () => {
      x.copyFrom(ramp);
      bump(x);
      pk.synchronize();
    });
    check('copy-in', x[0], 1);
    check('copy-in', x[doubles - 1], doubles - 1);
  }
  for (let round = 0; round < rounds; round++) {
    bump(x);
    pk.synchronize();
    timed('copy-out', () => x.copyTo(target));
    check('copy-out', target[0], round + 2);
    check('copy-out', target[doubles - 1], doubles - 1);
  }
}

timeLaunches();
timeElements();
timeCopies();
