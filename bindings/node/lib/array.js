// Device arrays. An array is an ordinary object with a proxy at the end of its prototype chain.
// Only properties that the object lacks, such as its indices, reach the proxy.
'use strict';

const { inspect } = require('node:util');
const { addon } = require('./addon');
const { HANDLE, checkIndex, indexOf, lower, lowerSource } = require('./arguments');
const { failure } = require('./errors');
const { wrapMethod } = require('./object');

/**
 * @typedef {import('./internal').Handle} Handle
 * @typedef {import('./index').Selector} Selector
 * @typedef {{ name: string, Dense: new (length: number) => any }} ElementType
 * @typedef {object} State
 * @property {Handle} owner
 * @property {Handle} handle
 * @property {ElementType} type
 * @property {number} length
 * @property {number[]} [shape]
 * @property {State} [parent] The array that this view was sliced from, unless a script sliced it
 * @property {number[]} [ranges] The ranges of that slice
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
  { name: 'complex64', Dense: Float32Array },
  { name: 'complex128', Dense: Float64Array },
  { name: 'float8_e4m3fn', Dense: Float32Array },
  { name: 'float8_e5m2', Dense: Float32Array },
];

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

/** @type {(view: unknown, parent: State, ranges: number[]) => unknown} */
function withOrigin(view, parent, ranges) {
  const state = stateOf(view);
  state.parent = parent;
  state.ranges = ranges;
  return view;
}

/** @type {(state: State, index: number) => unknown} */
function item(state, index) {
  if (index === state.rowIndex) return state.row;
  const result = addon.get(state.owner, state.handle, index);
  if (typeof result === 'number') return elementOf(state, result);
  if (typeof result !== 'object') return result;
  state.rowIndex = index;
  return (state.row = withOrigin(result, state, [index, 1, 0]));
}

/** @type {(state: State, ranges: number[]) => any} */
function slice(state, ranges) {
  const result = addon.slice(state.owner, state.handle, ...ranges);
  if (typeof result === 'number') return elementOf(state, result);
  return typeof result === 'object' ? withOrigin(result, state, ranges) : result;
}

/** @type {(state: State) => number[]} */
function shapeOf(state) {
  return state.shape || (state.shape = addon.member(state.owner, state.handle, 'shape'));
}

/** @type {(selector: Selector, length: number) => number[]} */
function rangeOf(selector, length) {
  if (!Array.isArray(selector)) {
    const index = checkIndex(selector);
    return [index < 0 && index >= -length ? index + length : index, 1, 0];
  }
  if (selector.length > 3) throw failure('TYPE', 'a range is [start, stop, step]');
  const parts = selector.map((part) => (part == null ? undefined : checkIndex(part)));
  const [start, stop, step = 1] = parts;
  if (step === 0) throw failure('VALUE', 'the step of a range cannot be 0');
  const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
  /** @type {(end: number | undefined, otherwise: number) => number} */
  const clamp = (end, otherwise) =>
    end === undefined ? otherwise : Math.min(Math.max(end < 0 ? end + length : end, low), high);
  const first = clamp(start, step > 0 ? low : high);
  return [first, Math.max(Math.ceil((clamp(stop, step > 0 ? high : low) - first) / step), 0), step];
}

/**
 * Returns a start, a count and a step for each selector, in one flat array.
 * @type {(state: State, selectors: Selector[]) => number[]}
 */
function rangesOf(state, selectors) {
  const shape = shapeOf(state);
  if (selectors.length === 1) return rangeOf(selectors[0], state.length);
  const ranges = [];
  for (let d = 0; d < selectors.length; d++) ranges.push(...rangeOf(selectors[d], shape[d] || 0));
  return ranges;
}

// ---- Reading in bulk ----

/** @type {(state: State) => any} */
function denseFor(state) {
  return new state.type.Dense(shapeOf(state).reduce((count, size) => count * size, 1));
}

/** @type {(elements: any, shape: number[], convert: (element: any) => unknown) => unknown[]} */
function nest(elements, [length, ...rest], convert) {
  if (rest.length === 0) return Array.from(elements, convert);
  const size = elements.length / length;
  return Array.from({ length }, (_, i) =>
    nest(elements.subarray(i * size, (i + 1) * size), rest, convert),
  );
}

/**
 * Queues a copy of the elements. Returns the new array, and the view of it that matches the input.
 * Only a contiguous array can be copied without waiting. So for a strided view, this copies the
 * parent and slices the copy.
 * @type {(state: State) => { copy: DeviceArray, view: State }}
 */
function snapshot({ owner, handle, parent, ranges }) {
  const copy = addon.snapshot(owner, handle, parent === undefined);
  if (copy !== undefined) return { copy, view: stateOf(copy) };
  const outer = snapshot(/** @type {State} */ (parent));
  return { copy: outer.copy, view: stateOf(slice(outer.view, /** @type {number[]} */ (ranges))) };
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

/** @type {ProxyHandler<object>} */
const missingProperties = {
  get(target, key, array) {
    if (typeof key !== 'string') return undefined;
    const state = stateOf(array);
    const index = indexOf(key);
    if (index !== undefined) return item(state, index);
    if (key in target || state === undefined) return Reflect.get(target, key, array);
    if (methodNames.has(key)) return wrapMethod(state.owner, state.handle, key);
    const member = addon.member(state.owner, state.handle, key);
    if (typeof member === 'function') methodNames.add(key);
    return member;
  },
  set(target, key, value, array) {
    const index = typeof key === 'string' ? indexOf(key) : undefined;
    if (index === undefined) return Reflect.set(target, key, value, array);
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
    return slice(stateOf(this), rangesOf(stateOf(this), selectors));
  }

  /** @param {unknown} source */
  assign(source) {
    addon.assign(stateOf(this).owner, stateOf(this).handle, lowerSource(source));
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
    return nest(this.toTypedArray(), this.shape, this.type === 'bool' ? Boolean : (same) => same);
  }

  toJSON() {
    return this.toArray();
  }

  /** @param {Selector[]} selectors */
  async read(...selectors) {
    const state = stateOf(this);
    const ranges = rangesOf(state, selectors);
    if (selectors.length !== shapeOf(state).length || selectors.some(Array.isArray)) {
      return readLater(selectors.length ? stateOf(slice(state, ranges)) : state);
    }
    // Take a one-element view, because reading the element itself would block.
    ranges[ranges.length - 1] = 1;
    const [element] = await readLater(stateOf(slice(state, ranges)));
    return this.type === 'bool' ? element !== 0 : element;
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

/**
 * Returns the default element type for `data`.
 * @type {(data: unknown) => string}
 */
function typeOf(data) {
  if (data instanceof DeviceArray) return data.type;
  if (!ArrayBuffer.isView(data)) return 'float64';
  // Parse a tag such as "[object Uint8ClampedArray]". Unlike instanceof, this works across realms.
  const tag = Object.prototype.toString.call(data).toLowerCase();
  return (tag.match(/(u?int|float)\d+/) || ['uint8'])[0];
}

module.exports = { DeviceArray, typeOf };
