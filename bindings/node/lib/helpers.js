// The functions that the addon calls back, to wrap its results and to access JavaScript objects.
'use strict';

const { isMap, isSet } = require('node:util').types;
const { addon } = require('./addon');
const { lower } = require('./arguments');
const { DeviceArray } = require('./array');
const { Complex } = require('./complex');
const { failure, fromStatus } = require('./errors');
const { wrapObject } = require('./object');

/**
 * The entries of a Map count as its members.
 * @type {(object: any, key: unknown) => boolean}
 */
const hasEntry = (object, key) => isMap(object) && object.has(key);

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
  get: (object, key) => lower(hasEntry(object, key) ? object.get(key) : object[key]),
  set(object, index, item) {
    if (!Reflect.set(object, index, item)) throw failure('TYPE', 'the array is read-only');
  },
  has: (object, name) => hasEntry(object, name) || name in object,
  keys: (object) =>
    addon.list(null, ...(isMap(object) || isSet(object) ? object.keys() : Object.keys(object))),
  call: (callee, args) => lower(callee(...args)),
  print: (text) => process.stdout.write(text),
  nothing() {},
};
