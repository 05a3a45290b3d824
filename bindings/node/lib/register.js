// Supplies GraalVM's global: `node -r polykern/register script.js` runs a GrCUDA script.
'use strict';

Object.assign(globalThis, { Polyglot: require('./index').Polyglot });
