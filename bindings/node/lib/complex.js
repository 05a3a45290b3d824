// Complex numbers. They need a class, since an object literal would be taken for keywords.
'use strict';

const { failure } = require('./errors');

class Complex {
  /** @param {number} real @param {number} imag */
  constructor(real, imag = 0) {
    if (typeof real !== 'number' || typeof imag !== 'number') {
      throw failure('TYPE', 'the parts of a complex number must be numbers');
    }
    this.real = real;
    this.imag = imag;
    Object.freeze(this);
  }

  toString() {
    return `${this.real}${this.imag < 0 ? '' : '+'}${this.imag}i`;
  }
}

module.exports = { Complex };
