// The package, as a user installs it.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { ROOT, runNode } = require('./support');

test('the packed package runs its example, and loads nothing from the checkout', () => {
  const built = path.dirname(require.resolve('polykern/package.json'));
  const cwd = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'polykern-')));
  const env = { ...process.env, NODE_PATH: '', npm_config_cache: `${cwd}/c` };
  const flags = ['--offline', '--no-audit', '--no-fund', '--no-update-notifier', '--quiet'];
  const npm = (...args) => execFileSync('npm', [...args, ...flags], { cwd, env, encoding: 'utf8' });
  try {
    fs.writeFileSync(`${cwd}/package.json`, '{}');
    fs.copyFileSync(`${ROOT}/examples/saxpy.js`, `${cwd}/saxpy.js`);
    npm('install', `./${npm('pack', built).trim()}`);
    const installed = `${cwd}/node_modules/polykern`;
    for (const file of ['NOTICE.md', 'licenses/LGPL-2.1.txt', 'lib/index.d.ts']) {
      assert.ok(fs.existsSync(`${installed}/${file}`), file);
    }
    const script = `require('./saxpy.js'); process.on('exit', () => fs.writeFileSync('loaded',
      Object.keys(require.cache).join('\\n') + '\\n' + fs.readFileSync('/proc/self/maps')))`;
    assert.equal(runNode(['-e', script], { cwd, env }), '1998\n3996\n');
    const loaded = fs.readFileSync(`${cwd}/loaded`, 'utf8').match(/\/.*/g);
    assert.ok(loaded.includes(`${installed}/native/libpolykern.so.0`));
    // NVRTC is not the package's, and may be in the checkout's virtual environment.
    const isOurs = (file) => [ROOT, built].some((folder) => file.startsWith(`${folder}/`));
    assert.deepEqual(loaded.filter((file) => isOurs(file) && !file.includes('libnvrtc')), []);
  } finally {
    fs.rmSync(cwd, { recursive: true });
  }
});
