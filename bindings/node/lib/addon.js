// The native addon's operations, which ../src implements. Each takes a context's handle first.
'use strict';

/** @type {import('./internal').Operations} */
const addon = /** @type {any} */ ({});

/** @param {import('./internal').Helpers} helpers */
function start(helpers) {
  Object.assign(addon, require('../native/polykern.node').start(helpers));
}

module.exports = { addon, start };
