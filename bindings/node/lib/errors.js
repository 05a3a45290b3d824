// The exception for each pk_status.
'use strict';

/** @type {Record<string, new (message: string) => Error>} In the order of pk_status, from 1. */
const CLASSES = {
  SYNTAX: SyntaxError,
  NAME: ReferenceError,
  TYPE: TypeError,
  VALUE: RangeError,
  INDEX: RangeError,
  MEMORY: RangeError,
  COMPILE: Error,
  DRIVER: Error,
  FAULT: Error,
  STATE: Error,
  IO: Error,
  UNSUPPORTED: Error,
  INTERRUPTED: Error,
  HOST: Error,
};

/** @type {(kind: string, message: string) => Error} */
function failure(kind, message) {
  const error = Object.assign(new CLASSES[kind](message), { code: `PK_ERR_${kind}` });
  Error.captureStackTrace(error, failure);
  return error;
}

/** @type {(status: number, message: string) => Error} */
function fromStatus(status, message) {
  return failure(Object.keys(CLASSES)[status - 1] || 'HOST', message);
}

module.exports = { failure, fromStatus };
