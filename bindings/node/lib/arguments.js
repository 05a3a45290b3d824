// Puts JavaScript values in the form that the addon takes.
'use strict';

const { isAnyArrayBuffer, isDataView } = require('node:util').types;
const { addon } = require('./addon');
const { failure } = require('./errors');

/** The property in which a polykern value keeps its token. */
const TOKEN = Symbol('token');

/** A keyword's value may be a record too, as `defines` is. Deeper objects are lent. */
const RECORD_DEPTH = 2;
const WORTH_PACKING = 64;

/** @type {(value: any) => unknown} */
function lower(value) {
  if (typeof value !== 'function' && (typeof value !== 'object' || value === null)) return value;
  const token = value[TOKEN];
  if (token !== undefined) return token;
  if (Array.isArray(value)) return value;
  if (isDataView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return isAnyArrayBuffer(value) ? new Uint8Array(value) : value;
}

/**
 * An object literal, of this realm or another.
 * @type {(value: any) => boolean}
 */
function isPlain(value) {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** @type {(value: any, depth: number) => unknown} */
function lowerKeywords(value, depth) {
  const lowered = lower(value);
  const isLent = lowered === value && typeof value === 'object' && value !== null;
  if (depth === 0 || !isLent || !isPlain(value)) return lowered;
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  const values = names.map((name) => lowerKeywords(value[name], depth - 1));
  return addon.record(null, ...names, ...values);
}

/**
 * In place. A last object literal holds the keywords.
 * @type {(args: unknown[]) => unknown[]}
 */
function lowerArguments(args) {
  const last = args.length - 1;
  for (let i = 0; i < last; i++) args[i] = lower(args[i]);
  if (last >= 0) args[last] = lowerKeywords(args[last], RECORD_DEPTH);
  return args;
}

/**
 * For a source of elements. Packing a long array of numbers here spares a callback for each.
 * @type {(source: unknown) => unknown}
 */
function lowerSource(source) {
  if (!Array.isArray(source) || source.length < WORTH_PACKING) return lower(source);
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
 * The index that a property's name spells, or undefined if it is no number. As with typed arrays,
 * "1.5" and "NaN" are bad indices rather than names.
 * @type {(name: string) => number | undefined}
 */
function indexOf(name) {
  const first = name.charCodeAt(0);
  const isNumeric = (first >= 48 && first <= 57) || first === 45 || name === 'NaN';
  if (!isNumeric && name !== 'Infinity') return undefined;
  const index = Number(name);
  return Number.isNaN(index) && name !== 'NaN' ? undefined : checkIndex(index);
}

module.exports = { TOKEN, checkIndex, indexOf, lower, lowerArguments, lowerSource };
