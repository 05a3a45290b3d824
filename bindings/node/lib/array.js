// Device arrays. An array is an ordinary object, and only the properties that it lacks, such as
// its indices, reach the proxy at the end of its prototype chain.
'use strict';

const { inspect } = require('node:util');
const { addon } = require('./addon');
const { TOKEN, checkIndex, indexOf, lower, lowerSource } = require('./arguments');
const { failure } = require('./errors');

/**
 * @typedef {import('./internal').Token} Token
 * @typedef {import('./index').Selector} Selector
 * @typedef {{ name: string, Dense: new (length: number) => any }} ElementType
 * @typedef {object} State
 * @property {Token} owner
 * @property {Token} token
 * @property {ElementType} type
 * @property {number} length
 * @property {number[]} [shape]
 * @property {State} [parent] What a view was cut from, unless a script cut it
 * @property {number[]} [ranges] How it was cut
 * @property {unknown} [row] The row last asked for, which `m[i][j]` in a loop asks for again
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
];

const STATE = Symbol('state');

/** @type {(array: any) => State} */
const stateOf = (array) => array[STATE];

// ---- Elements and views ----

/**
 * A 64-bit element is a BigInt however small.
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
  const result = addon.get(state.owner, state.token, index);
  if (typeof result === 'number') return elementOf(state, result);
  if (typeof result !== 'object') return result;
  state.rowIndex = index;
  return (state.row = withOrigin(result, state, [index, 1, 0]));
}

/** @type {(state: State, ranges: number[]) => any} */
function slice(state, ranges) {
  const result = addon.slice(state.owner, state.token, ...ranges);
  if (typeof result === 'number') return elementOf(state, result);
  return typeof result === 'object' ? withOrigin(result, state, ranges) : result;
}

/** @type {(state: State) => number[]} */
function shapeOf(state) {
  return state.shape || (state.shape = addon.member(state.owner, state.token, 'shape'));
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
 * A start, a count and a step for each.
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
 * A view that keeps the elements as they are now, and the private array under it. Only contiguous
 * elements are copied with no wait, so a strided view is cut anew from a copy of its parent.
 * @type {(state: State) => { copy: DeviceArray, view: State }}
 */
function snapshot({ owner, token, parent, ranges }) {
  const copy = addon.snapshot(owner, token, parent === undefined);
  if (copy !== undefined) return { copy, view: stateOf(copy) };
  const outer = snapshot(/** @type {State} */ (parent));
  return { copy: outer.copy, view: stateOf(slice(outer.view, /** @type {number[]} */ (ranges))) };
}

/** @type {(state: State) => Promise<any>} */
async function readLater(state) {
  const dense = denseFor(state);
  const { copy, view } = snapshot(state);
  try {
    await addon.readLater(view.owner, view.token, dense);
  } finally {
    if (!copy.isMemoryFreed) copy.free();
  }
  return dense;
}

/** @type {(state: State, method: string, other: unknown, count?: number) => void} */
function copyWith({ owner, token }, method, other, count) {
  addon.invoke(owner, token, method, other, ...(count === undefined ? [] : [count]));
}

// ---- The class ----

/** @type {ProxyHandler<object>} */
const missingProperties = {
  get(target, key, array) {
    if (typeof key !== 'string') return undefined;
    const state = stateOf(array);
    const index = indexOf(key);
    if (index !== undefined) return item(state, index);
    if (key in target || state === undefined) return Reflect.get(target, key, array);
    return addon.member(state.owner, state.token, key);
  },
  set(target, key, value, array) {
    const index = typeof key === 'string' ? indexOf(key) : undefined;
    if (index === undefined) return Reflect.set(target, key, value, array);
    const { owner, token } = stateOf(array);
    addon.set(owner, token, index, lower(value));
    return true;
  },
  // This trap is not told which array asks. Array's generic methods ask only within the length.
  has: (target, key) => key in target || (typeof key === 'string' && /^\d+$/.test(key)),
};

class DeviceArray {
  /** @param {Token} owner @param {Token} token @param {number} type @param {number} length */
  constructor(owner, token, type, length) {
    this[STATE] = { owner, token, type: TYPES[type], length, rowIndex: NaN };
    this[TOKEN] = token;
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
    return addon.member(stateOf(this).owner, stateOf(this).token, 'isMemoryFreed');
  }

  /** @param {Selector[]} selectors */
  at(...selectors) {
    return slice(stateOf(this), rangesOf(stateOf(this), selectors));
  }

  /** @param {unknown} source */
  assign(source) {
    addon.assign(stateOf(this).owner, stateOf(this).token, lowerSource(source));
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
    addon.invoke(state.owner, state.token, 'free');
    state.rowIndex = NaN;
  }

  toTypedArray() {
    const state = stateOf(this);
    const dense = denseFor(state);
    addon.read(state.owner, state.token, dense);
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
    ranges[ranges.length - 1] = 1; // a view of one element, where the element itself would wait
    const [element] = await readLater(stateOf(slice(state, ranges)));
    return this.type === 'bool' ? element !== 0 : element;
  }

  *[Symbol.iterator]() {
    const state = stateOf(this);
    for (let i = 0; i < state.length; i++) yield item(state, i);
  }

  toString() {
    return addon.describe(stateOf(this).owner, stateOf(this).token);
  }

  [inspect.custom]() {
    return this.toString();
  }
}

// With these in front of the proxy, making an array springs no trap.
for (const key of [STATE, TOKEN]) {
  Object.defineProperty(DeviceArray.prototype, key, { value: undefined, writable: true });
}
Object.setPrototypeOf(DeviceArray.prototype, new Proxy({}, missingProperties));

/**
 * The element type that suits `data`.
 * @type {(data: unknown) => string}
 */
function typeOf(data) {
  if (data instanceof DeviceArray) return data.type;
  if (!ArrayBuffer.isView(data)) return 'float64';
  // From "[object Uint8ClampedArray]" and the like, which holds in any realm.
  const tag = Object.prototype.toString.call(data).toLowerCase();
  return (tag.match(/(u?int|float)\d+/) || ['uint8'])[0];
}

module.exports = { DeviceArray, typeOf };
