// The package's public API, whose types are in index.d.ts.
'use strict';

const { runInThisContext } = require('node:vm');
const { addon, start } = require('./addon');
const { Complex } = require('./complex');
const { Context } = require('./context');
const { failure } = require('./errors');
const { deferNamespace } = require('./object');

start(require('./helpers'));
process.on('exit', () => addon.finishAll(null));

/** @type {Context | undefined} */
let opened;
const context = () => opened || (opened = new Context());

// Assign each export separately, because `import` finds the names by scanning for that pattern.
exports.Complex = Complex;
exports.Context = Context;
exports.CU = deferNamespace(() => context().CU);
exports.eval = (/** @type {string} */ source) => context().eval(source);
exports.array = (/** @type {Parameters<Context['array']>} */ ...args) => context().array(...args);
exports.synchronize = () => context().synchronize();
exports.stats = () => context().stats();
exports.Polyglot = {
  /** @type {(language: string, source: string) => unknown} */
  eval(language, source) {
    if (language === 'grcuda') return context().eval(source);
    if (language === 'js') return runInThisContext(source);
    throw failure('UNSUPPORTED', `No language for id ${language} found`);
  },
};
