// The functions that the addon calls back, to wrap its results and to access JavaScript objects.
'use strict';

const { addon } = require('./addon');
const { lower } = require('./arguments');
const { DeviceArray } = require('./array');
const { Complex } = require('./complex');
const { failure, fromStatus } = require('./errors');
const { wrapObject } = require('./object');

/** @type {import('./internal').Helpers} */
module.exports = {
  error: fromStatus,
  wrapArray: (owner, handle, type, length) => new DeviceArray(owner, handle, type, length),
  wrapObject,
  record: (/** @type {string[]} */ names, values) =>
    Object.fromEntries(names.map((name, i) => [name, values[i]])),
  complex: (real, imag) => new Complex(real, imag),
  nameItems(items, /** @type {string} */ names) {
    names.split(' ').forEach((name, i) => Object.defineProperty(items, name, { value: items[i] }));
  },
  get: (object, key) => lower(object[key]),
  set(object, index, item) {
    if (!Reflect.set(object, index, item)) throw failure('TYPE', 'the array is read-only');
  },
  has: (object, name) => name in object,
  keys: (object) => addon.list(null, ...Object.keys(object)),
  call: (callee, args) => lower(callee(...args)),
  print: (text) => process.stdout.write(text),
  nothing() {},
};
