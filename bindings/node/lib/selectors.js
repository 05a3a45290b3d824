// Converts the selectors of `at`, `assign` and `read` to the runtime's subscripts.
'use strict';

const { checkIndex, lower } = require('./arguments');
const { failure } = require('./errors');

const [VALUE, SLICE, ELLIPSIS] = [0, 1, 2]; // pk_subscript_kind

/**
 * Whether a selector is a mask or a list of indices. An Array that is no mask is a range.
 * @type {(selector: unknown) => boolean}
 */
function isIndexArray(selector) {
  if (!Array.isArray(selector)) return typeof selector === 'object' && selector !== null;
  return typeof selector[0] === 'boolean' || Array.isArray(selector[0]);
}

/** @type {(bound: unknown) => number | null} */
const lowerBound = (bound) => (bound == null ? null : checkIndex(bound));

/**
 * Returns the four fields of each pk_subscript, in one flat array.
 * @type {(selectors: unknown[]) => unknown[]}
 */
function lowerSelectors(selectors) {
  const fields = [];
  for (const selector of selectors) {
    if (selector === '...') {
      fields.push(ELLIPSIS, null, null, null);
    } else if (selector === null || isIndexArray(selector)) {
      fields.push(VALUE, lower(selector), null, null);
    } else if (Array.isArray(selector)) {
      if (selector.length > 3) throw failure('TYPE', 'a range is [start, stop, step]');
      fields.push(SLICE, lowerBound(selector[0]), lowerBound(selector[1]), lowerBound(selector[2]));
    } else {
      fields.push(VALUE, checkIndex(selector), null, null);
    }
  }
  return fields;
}

module.exports = { isIndexArray, lowerSelectors };
