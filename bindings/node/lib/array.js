// Device arrays. An array is an ordinary object with a proxy at the end of its prototype chain.
// Only properties that the object lacks, such as its indices, reach the proxy.
'use strict';

const { inspect } = require('node:util');
const { addon } = require('./addon');
const { HANDLE, indexOf, lower, lowerSource } = require('./arguments');
const { Complex } = require('./complex');
const { failure } = require('./errors');
const { wrapMethod } = require('./object');
const { isIndexArray, lowerSelectors } = require('./selectors');

/**
 * @typedef {import('./internal').Handle} Handle
 * @typedef {import('./index').Selector} Selector
 * @typedef {{ name: string, Dense: new (length: number) => any, isComplex?: true }} ElementType
 * @typedef {object} State
 * @property {Handle} owner
 * @property {Handle} handle
 * @property {ElementType} type
 * @property {number} length
 * @property {number[]} [shape]
 * @property {State} [parent] The array that this view was sliced from, unless a script sliced it
 * @property {Selector[]} [selectors] Those of that slice
 * @property {unknown} [row] The last row read, cached for `m[i][j]` in a loop
 * @property {number} rowIndex
 */

/** @type {ElementType[]} In the order of pk_type. */
const TYPES = [
  { name: 'bool', Dense: Uint8Array },
  { name: 'int8', Dense: Int8Array },
  { name: 'uint8', Dense: Uint8Array },
  { name: 'int16', Dense: Int16Array },
  { name: 'uint16', Dense: Uint16Array },
  { name: 'int32', Dense: Int32Array },
  { name: 'uint32', Dense: Uint32Array },
  { name: 'int64', Dense: BigInt64Array },
  { name: 'uint64', Dense: BigUint64Array },
  { name: 'float16', Dense: Float32Array },
  { name: 'bfloat16', Dense: Float32Array },
  { name: 'float32', Dense: Float32Array },
  { name: 'float64', Dense: Float64Array },
  { name: 'complex64', Dense: Float32Array, isComplex: true },
  { name: 'complex128', Dense: Float64Array, isComplex: true },
  { name: 'float8_e4m3fn', Dense: Float32Array },
  { name: 'float8_e5m2', Dense: Float32Array },
];

const MAX_RANK = 64;
const STATE = Symbol('state');

/** @type {(array: any) => State} */
const stateOf = (array) => array[STATE];

// ---- Elements and views ----

/**
 * An element of a 64-bit integer type is always a BigInt, even if it is small.
 * @type {(state: State, number: number) => unknown}
 */
function elementOf({ type: { Dense } }, number) {
  return Dense === BigInt64Array || Dense === BigUint64Array ? BigInt(number) : number;
}

/** @type {(view: unknown, parent: State, selectors: Selector[]) => unknown} */
function withOrigin(view, parent, selectors) {
  const state = stateOf(view);
  state.parent = parent;
  // The caller may change its ranges later.
  state.selectors = selectors.map((s) => (Array.isArray(s) ? [s[0], s[1], s[2]] : s));
  return view;
}

/** @type {(state: State, index: number) => unknown} */
function item(state, index) {
  if (index === state.rowIndex) return state.row;
  const result = addon.get(state.owner, state.handle, index);
  if (typeof result === 'number') return elementOf(state, result);
  if (!(result instanceof DeviceArray)) return result;
  state.rowIndex = index;
  return (state.row = withOrigin(result, state, [index]));
}

/** @type {(state: State, selectors: Selector[]) => any} */
function select(state, selectors) {
  const result = addon.index(state.owner, state.handle, ...lowerSelectors(selectors));
  if (typeof result === 'number') return elementOf(state, result);
  const isView = result instanceof DeviceArray && !selectors.some(isIndexArray);
  return isView ? withOrigin(result, state, selectors) : result;
}

/** @type {(state: State) => number[]} */
function shapeOf(state) {
  return state.shape || (state.shape = addon.member(state.owner, state.handle, 'shape'));
}

// ---- Reading in bulk ----

/** @type {(state: State) => any} */
function denseFor(state) {
  const { Dense, isComplex } = state.type;
  return new Dense(shapeOf(state).reduce((count, size) => count * size, isComplex ? 2 : 1));
}

/** @type {(type: ElementType, dense: any, index: number) => unknown} */
function denseElement({ name, isComplex }, dense, index) {
  if (isComplex) return new Complex(dense[2 * index], dense[2 * index + 1]);
  return name === 'bool' ? dense[index] !== 0 : dense[index];
}

/** @type {(shape: number[], next: () => unknown) => unknown[]} */
function nest([length, ...rest], next) {
  return Array.from({ length }, rest.length ? () => nest(rest, next) : next);
}

/**
 * Queues a copy of the elements. Returns the new array, and the view of it that matches the input.
 * Only a contiguous array can be copied without waiting. So for a strided view, this copies the
 * parent and slices the copy.
 * @type {(state: State) => { copy: DeviceArray, view: State }}
 */
function snapshot({ owner, handle, parent, selectors = [] }) {
  const copy = addon.snapshot(owner, handle, parent === undefined);
  if (copy !== undefined) return { copy, view: stateOf(copy) };
  const outer = snapshot(/** @type {State} */ (parent));
  return { copy: outer.copy, view: stateOf(select(outer.view, selectors)) };
}

/** @type {(state: State) => Promise<any>} */
async function readLater(state) {
  const dense = denseFor(state);
  const { copy, view } = snapshot(state);
  try {
    await addon.readLater(view.owner, view.handle, dense);
  } finally {
    if (!copy.isMemoryFreed) copy.free();
  }
  return dense;
}

/** @type {(state: State, method: string, other: unknown, count?: number) => void} */
function copyWith({ owner, handle }, method, other, count) {
  addon.invoke(owner, handle, method, other, ...(count === undefined ? [] : [count]));
}

// ---- The class ----

/** @type {Set<string>} Those seen so far. Every array has the same methods. */
const methodNames = new Set();

/**
 * JavaScript turns the subscript in `a[mask]` or `a[[0, 2]]` into text, which is no name.
 * @type {<Key>(key: Key) => Key}
 */
function checkName(key) {
  if (typeof key !== 'string' || !/[[,]/.test(key)) return key;
  throw failure('TYPE', '[] takes one number; use at(...) and assign(source, ...) for the rest');
}

/** @type {ProxyHandler<object>} */
const missingProperties = {
  get(target, key, array) {
    if (typeof key !== 'string') return undefined;
    const state = stateOf(array);
    const index = indexOf(key);
    if (index !== undefined) return item(state, index);
    if (key in target || state === undefined) return Reflect.get(target, key, array);
    if (methodNames.has(key)) return wrapMethod(state.owner, state.handle, key);
    const member = addon.member(state.owner, state.handle, checkName(key));
    if (typeof member === 'function') methodNames.add(key);
    return member;
  },
  set(target, key, value, array) {
    const index = typeof key === 'string' ? indexOf(key) : undefined;
    if (index === undefined) return Reflect.set(target, checkName(key), value, array);
    const { owner, handle } = stateOf(array);
    addon.set(owner, handle, index, lower(value));
    return true;
  },
  // This trap gets no receiver, so it cannot check the length. That is safe for Array's generic
  // methods, which test only indices within the length.
  has: (target, key) => key in target || (typeof key === 'string' && /^\d+$/.test(key)),
};

class DeviceArray {
  /** @param {Handle} owner @param {Handle} handle @param {number} type @param {number} length */
  constructor(owner, handle, type, length) {
    this[STATE] = { owner, handle, type: TYPES[type], length, rowIndex: NaN };
    this[HANDLE] = handle;
  }

  get length() {
    return stateOf(this).length;
  }

  get shape() {
    return [...shapeOf(stateOf(this))];
  }

  get type() {
    return stateOf(this).type.name;
  }

  /** @returns {boolean} */
  get isMemoryFreed() {
    return addon.member(stateOf(this).owner, stateOf(this).handle, 'isMemoryFreed');
  }

  /** @param {Selector[]} selectors */
  at(...selectors) {
    return select(stateOf(this), selectors);
  }

  /** @param {unknown} source @param {Selector[]} selectors */
  assign(source, ...selectors) {
    const { owner, handle } = stateOf(this);
    addon.index(owner, handle, ...lowerSelectors(selectors), lowerSource(source));
    return this;
  }

  /** @param {unknown} source @param {number} [count] */
  copyFrom(source, count) {
    copyWith(stateOf(this), 'copyFrom', lowerSource(source), count);
  }

  /** @param {unknown} destination @param {number} [count] */
  copyTo(destination, count) {
    copyWith(stateOf(this), 'copyTo', lower(destination), count);
  }

  free() {
    const state = stateOf(this);
    addon.invoke(state.owner, state.handle, 'free');
    state.rowIndex = NaN;
  }

  toTypedArray() {
    const state = stateOf(this);
    const dense = denseFor(state);
    addon.read(state.owner, state.handle, dense);
    return dense;
  }

  toArray() {
    const [{ type }, dense] = [stateOf(this), this.toTypedArray()];
    let index = 0;
    return nest(this.shape, () => denseElement(type, dense, index++));
  }

  toJSON() {
    return this.toArray();
  }

  /** @param {Selector[]} selectors */
  async read(...selectors) {
    const state = stateOf(this);
    if (selectors.length === 0) return readLater(state);
    // With a new axis even one element is a view. Reading the element itself would block.
    const view = stateOf(select(state, [...selectors, null]));
    const dense = await readLater(view);
    return shapeOf(view).length === 1 ? denseElement(state.type, dense, 0) : dense;
  }

  *[Symbol.iterator]() {
    const state = stateOf(this);
    for (let i = 0; i < state.length; i++) yield item(state, i);
  }

  toString() {
    return addon.describe(stateOf(this).owner, stateOf(this).handle);
  }

  [inspect.custom]() {
    return this.toString();
  }
}

// Define these on the prototype, so that the constructor's assignments do not reach the proxy.
for (const key of [STATE, HANDLE]) {
  Object.defineProperty(DeviceArray.prototype, key, { value: undefined, writable: true });
}
Object.setPrototypeOf(DeviceArray.prototype, new Proxy({}, missingProperties));

/** @type {(data: unknown, depth?: number) => boolean} */
function hasComplex(data, depth = 0) {
  if (!Array.isArray(data)) return data instanceof Complex;
  return depth < MAX_RANK && data.some((part) => hasComplex(part, depth + 1));
}

/**
 * Returns the default element type for `data`.
 * @type {(data: unknown) => string}
 */
function typeOf(data) {
  if (data instanceof DeviceArray) return data.type;
  if (!ArrayBuffer.isView(data)) return hasComplex(data) ? 'complex128' : 'float64';
  // Parse a tag such as "[object Uint8ClampedArray]". Unlike instanceof, this works across realms.
  const tag = Object.prototype.toString.call(data).toLowerCase();
  return (tag.match(/(u?int|float)\d+/) || ['uint8'])[0];
}

module.exports = { DeviceArray, MAX_RANK, typeOf };
