// Garbage collection, worker threads and exit. Each function given to runAlone() is a new process.
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { test } = require('node:test');
const { runAlone, runNode, sourceFor } = require('./support');

test('a synchronous loop that drops 1,000 touched arrays of 64 MB stays under 2 GB', () => {
  const kilobytes = runAlone((pk) => {
    for (let i = 0; i < 1000; i++) {
      const a = pk.CU.DeviceArray('uint8', 64e6);
      // A strided write commits every page of the host copy.
      a.at([0, null, 4096]).assign(1);
      if (process.resourceUsage().maxRSS > 3e6) break;
    }
    console.log(process.resourceUsage().maxRSS);
  });
  assert.ok(kilobytes > 64e3 && kilobytes < 2e6, `${kilobytes} kB`);
});

test('a synchronous loop over views takes little memory, and loses no live one', () => {
  const kilobytes = runAlone((pk) => {
    const m = new pk.Context({ backend: 'cpu' }).array([[1], [2]]); // only `m` keeps its context
    const kept = [];
    const before = process.resourceUsage().maxRSS;
    for (let i = 0; i < 1e6; i++) {
      const row = m[i % 2];
      if (i % 1001 === 0) kept.push(row);
    }
    require('node:assert').ok(kept.every((row, i) => row[0] === (i % 2) + 1));
    console.log(process.resourceUsage().maxRSS - before);
  });
  assert.ok(kilobytes < 250e3, `${kilobytes} kB`);
});

test('exiting with work in flight is silent, and a kernel still prints', () => {
  const start = sourceFor((pk, source) => {
    const x = pk.eval('int[1]');
    pk.CU.buildkernel(source, 'slow')(1, 1)(x, 100);
    pk.CU.buildkernel('__global__ void say(int *x) { printf("%d\\n", *x); }', 'say')(1, 1)(x);
    globalThis.x = x;
  });
  for (const end of ['', 'process.exit()', 'x.read(); process.exit()']) {
    assert.equal(runNode(['-e', `${start}; ${end}`]), '1\n');
  }
});

test('a pending read keeps the process alive, and what scripts print keeps its place', () => {
  const output = runAlone((pk, source) => {
    const x = pk.eval('int[1]');
    pk.CU.buildkernel(source, 'slow')(1, 1)(x, 100);
    x.read(0).then(console.log);
    console.log('a');
    pk.eval('print("é")');
  });
  assert.equal(output, 'a\né\n1\n');
});

test('workers may end, exit or be terminated with work and reads in flight', () => {
  const output = runAlone(async (pk, source) => {
    const { once } = require('node:events');
    const { Worker } = require('node:worker_threads');
    const start = `
      const pk = require('polykern'), x = pk.eval('int[1]');
      pk.CU.buildkernel(${JSON.stringify(source)}, 'slow')(1, 1)(x, 150);
      const mapper = pk.CU.DeviceArray.map('int'), reads = [x.read(), x.read(0)];
      require('node:worker_threads').parentPort.postMessage('busy');`;
    for (const end of ['', 'process.exit()', '/* terminate */', 'x[0]; for (;;); // terminate']) {
      const worker = new Worker(start + end, { eval: true });
      if (end.includes('terminate')) worker.on('message', () => worker.terminate());
      console.log(String(await once(worker, 'exit')));
    }
    console.log(String(pk.eval('int[1]')[0]));
  });
  assert.equal(output, '0\n0\n1\n1\n0\n');
});

test('stopping a script ends its wait, and the work carries on', () => {
  const output = runAlone((pk, source) => {
    const x = pk.eval('int[1]');
    pk.CU.buildkernel(source, 'slow')(1, 1)(x, 1500);
    const start = Date.now();
    try {
      require('node:vm').runInNewContext('x[0]', { x }, { timeout: 20 });
    } catch (error) {
      console.log(`${error.code} ${Date.now() - start < 1000} ${x[0]}`);
    }
  });
  assert.equal(output, 'ERR_SCRIPT_EXECUTION_TIMEOUT true 1\n');
});

test('Ctrl-C and SIGTERM still end a process that has compiled a kernel', () => {
  const build = sourceFor((pk, source) => pk.CU.buildkernel(source, 'slow'));
  const env = { ...process.env, POLYKERN_CACHE: 'off' };
  for (const signal of ['SIGINT', 'SIGTERM']) {
    const script = `${build}; process.kill(process.pid, '${signal}'); setTimeout(() => {}, 1e6)`;
    const options = { env, timeout: 20e3, killSignal: 'SIGKILL' };
    assert.equal(spawnSync(process.execPath, ['-e', script], options).signal, signal);
  }
});

test('the package can be imported, and loaded afresh, without opening a context', () => {
  const entry = JSON.stringify(require.resolve('polykern'));
  const script = `
    import { CU, Context, Polyglot } from ${entry};
    import { createRequire } from 'node:module';
    delete process.env.POLYKERN_BACKEND;
    const require = createRequire(${entry}), old = new Context().array([1]);
    for (const file in require.cache) if (file.endsWith('.js')) delete require.cache[file];
    const fresh = new (require(${entry}).Context)().array([2]);
    console.log(typeof CU, typeof Polyglot.eval, String(old[0] + fresh[0]));`;
  const env = { ...process.env, POLYKERN_BACKEND: 'one that no context opens with' };
  assert.equal(runNode(['--input-type=module', '-e', script], { env }), 'object function 3\n');
});

test('a fault that nobody saw is printed, and turns a status of 0 into 1', () => {
  const start = `const pk = require('polykern');
    const crash = ({ CU }) => CU.buildkernel('__global__ void k() { __trap(); }', 'k')(1, 1)();`;
  for (const [ending, status, reports] of [
    ['crash(pk)', 1, 1],
    ['crash(pk); process.exit(0)', 1, 1],
    ['crash(new pk.Context()); gc(); setTimeout(() => {}, 20)', 1, 1],
    ['crash(pk); process.exitCode = 3', 3, 1],
    ['crash(pk); try { pk.synchronize(); } catch {}', 0, 0],
  ]) {
    const args = ['--expose-gc', '-e', start + ending];
    const child = spawnSync(process.execPath, args, { encoding: 'utf8' });
    const found = child.stderr.match(/^polykern: (?!no GPU)/gm) || [];
    assert.deepEqual([child.status, found.length], [status, reports], ending);
  }
});
