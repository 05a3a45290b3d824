// The manual's examples and the web demo.
'use strict';

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { ROOT, runNode } = require('./support');

test("the manual's examples print what they say", () => {
  const page = fs.readFileSync(path.join(ROOT, 'docs/guide/node.md'), 'utf8');
  const examples = [...page.matchAll(/^```js\n(.*?)^```/gms)].map((match) => match[1]);
  assert.ok(examples.length >= 3);
  for (const example of examples) {
    const promised = [...example.matchAll(/\/\/ prints (.*\n)/g)].map((match) => match[1]);
    assert.equal(runNode(['-e', example]), promised.join(''));
  }
});

function mandelbrotOnHost(width, height, iterations) {
  let picture = '';
  for (let y = 0; y < height; y++, picture += '\n') {
    for (let x = 0; x < width; x++) {
      const c = [(3 * (x - width / 2)) / width - 0.5, (2 * (height / 2 - y)) / height];
      let [re, im, n] = [0, 0, 0];
      for (; n < iterations && re * re + im * im <= 4; n++) {
        [re, im] = [re * re - im * im + c[0], 2 * re * im + c[1]];
      }
      picture += n === iterations ? '*' : ' ';
    }
  }
  return picture;
}

async function checkPicture(response, ...settings) {
  const [picture, expected] = [await response.text(), mandelbrotOnHost(...settings)];
  assert.equal(picture.length, expected.length);
  // Single precision may move a point on the very edge.
  assert.ok([...picture].filter((mark, i) => mark !== expected[i]).length <= 4, picture);
}

test('the web demo draws the set on loopback, and checks its query', async () => {
  const demo = path.join(ROOT, 'examples/mandelbrot.js');
  const server = spawn(process.execPath, [demo, '0'], { stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    const [line] = await Promise.race([once(server.stdout, 'data'), once(server, 'exit')]);
    const [, url] = String(line).match(/^Listening on (http:\/\/127\.0\.0\.1:\d+\/)\n$/);
    const queries = ['', '?width=75&height=21&iterations=30'];
    const [whole, small] = await Promise.all(queries.map((query) => fetch(url + query)));
    await checkPicture(whole, 128, 64, 255);
    await checkPicture(small, 75, 21, 30);
    for (const query of ['width=0', 'width=1025', 'height=1e3', 'iterations=', 'constructor=1']) {
      assert.equal((await fetch(`${url}?${query}`)).status, 400, query);
    }
    assert.equal((await fetch(`${url}other`)).status, 404);
    assert.equal((await fetch(url, { method: 'POST' })).status, 405);
  } finally {
    server.kill();
  }
});
