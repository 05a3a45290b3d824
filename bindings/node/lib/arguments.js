// Converts ("lowers") JavaScript values to the form that the addon takes.
'use strict';

const { isAnyArrayBuffer, isDataView } = require('node:util').types;
const { addon } = require('./addon');
const { Complex } = require('./complex');
const { failure } = require('./errors');

/** The property in which a polykern value keeps its handle. */
const HANDLE = Symbol('handle');

/** Keywords become records two levels deep, for `defines`. Deeper objects stay host objects. */
const RECORD_DEPTH = 2;
const MIN_PACKED_LENGTH = 64;

/** @type {(value: any) => unknown} */
function lower(value) {
  if (typeof value !== 'function' && (typeof value !== 'object' || value === null)) return value;
  const handle = value[HANDLE];
  if (handle !== undefined) return handle;
  if (Array.isArray(value)) return value;
  if (value instanceof Complex) return addon.complex(null, value.real, value.imag);
  if (isDataView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return isAnyArrayBuffer(value) ? new Uint8Array(value) : value;
}

/**
 * Whether `value` is an object literal, from any realm.
 * @type {(value: any) => boolean}
 */
function isPlain(value) {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** @type {(value: any, depth: number) => unknown} */
function lowerKeywords(value, depth) {
  const lowered = lower(value);
  const isHostObject = lowered === value && typeof value === 'object' && value !== null;
  if (depth === 0 || !isHostObject || !isPlain(value)) return lowered;
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  const values = names.map((name) => lowerKeywords(value[name], depth - 1));
  return addon.record(null, ...names, ...values);
}

/**
 * Lowers `args` in place. If the last is an object literal, it holds the keyword arguments.
 * @type {(args: unknown[]) => unknown[]}
 */
function lowerArguments(args) {
  const last = args.length - 1;
  for (let i = 0; i < last; i++) args[i] = lower(args[i]);
  if (last >= 0) args[last] = lowerKeywords(args[last], RECORD_DEPTH);
  return args;
}

/**
 * Lowers the source of a copy. A long array of numbers is packed into a typed array, which saves a
 * callback from C for each element.
 * @type {(source: unknown) => unknown}
 */
function lowerSource(source) {
  if (!Array.isArray(source) || source.length < MIN_PACKED_LENGTH) return lower(source);
  const packed = new Float64Array(source.length);
  for (let i = 0; i < packed.length; i++) {
    const item = source[i];
    if (typeof item !== 'number') return source;
    packed[i] = item;
  }
  return packed;
}

/** @type {(index: unknown) => number} */
function checkIndex(index) {
  if (typeof index !== 'number' && typeof index !== 'bigint') {
    throw failure('TYPE', `an index must be a number, not a value of type ${typeof index}`);
  }
  const number = Number(index);
  if (!Number.isSafeInteger(number)) throw failure('INDEX', `${index} is no index`);
  return number;
}

/**
 * Parses a property name as an index, or returns undefined if it is not numeric. As with typed
 * arrays, "1.5" and "NaN" count as invalid indices, and not as names.
 * @type {(name: string) => number | undefined}
 */
function indexOf(name) {
  const first = name.charCodeAt(0);
  const isNumeric = (first >= 48 && first <= 57) || first === 45 || name === 'NaN';
  if (!isNumeric && name !== 'Infinity') return undefined;
  const index = Number(name);
  return Number.isNaN(index) && name !== 'NaN' ? undefined : checkIndex(index);
}

module.exports = { HANDLE, checkIndex, indexOf, lower, lowerArguments, lowerSource };
