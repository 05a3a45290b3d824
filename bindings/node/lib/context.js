// A runtime with its own options, variables, arrays and kernels.
'use strict';

const { addon } = require('./addon');
const { lower } = require('./arguments');
const { DeviceArray, MAX_RANK, typeOf } = require('./array');
const { failure } = require('./errors');
const { cacheFunctions } = require('./object');

const OWNER = Symbol('owner');

/**
 * Finds the shape by following the first element at each level. The runtime checks the others.
 * @type {(data: any) => number[]}
 */
function shapeOf(data) {
  const shape = [];
  for (; Array.isArray(data) && shape.length <= MAX_RANK; data = data[0]) shape.push(data.length);
  if (data instanceof DeviceArray) return [...shape, ...data.shape];
  const dense = /** @type {any} */ (lower(data));
  if (ArrayBuffer.isView(dense)) return [...shape, /** @type {Uint8Array} */ (dense).length];
  if (shape.length) return shape;
  throw failure('TYPE', 'the data must be an array, a typed array or a device array');
}

class Context {
  /** @param {import('./index').Options} options */
  constructor(options = {}) {
    if (typeof options !== 'object' || options === null) {
      throw failure('TYPE', "the options must be an object, such as { backend: 'cpu' }");
    }
    const given = Object.entries(options).filter(([, value]) => value != null);
    const owner = addon.open(null, ...given.map(([name, value]) => `${name}=${value}`));
    this[OWNER] = owner;
    const settings = new Map(addon.options(owner).map(({ name, value }) => [name, value]));
    this.backend = settings.get('backend');
    this.CU = cacheFunctions(addon.eval(owner, 'CU'));
  }

  /** @param {string} source */
  eval(source) {
    return addon.eval(this[OWNER], source);
  }

  /** @param {unknown} data @param {string} type @param {{ order?: string }} keywords */
  array(data, type = typeOf(data), keywords = {}) {
    return this.CU.DeviceArray(type, ...shapeOf(data), { order: 'C', ...keywords }).assign(data);
  }

  synchronize() {
    addon.synchronize(this[OWNER]);
  }

  stats() {
    return addon.stats(this[OWNER]);
  }

  close() {
    addon.close(this[OWNER]);
  }
}

module.exports = { Context };
