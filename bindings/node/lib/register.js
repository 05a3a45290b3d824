// Defines GraalVM's global `Polyglot`: `node -r polykern/register script.js` runs a GrCUDA script.
'use strict';

Object.assign(globalThis, { Polyglot: require('./index').Polyglot });
