// A web server that draws the Mandelbrot set as text, with one launch for each request.
//
//   node examples/mandelbrot.js [PORT [ADDRESS]]      by default 3000 and 127.0.0.1
//   curl 'http://127.0.0.1:3000/?width=96&height=32&iterations=100'
'use strict';

const http = require('node:http');
const { Polyglot } = require('polykern');

const source = `
__global__ void mandelbrot(int *image, int width, int height, int iterations) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float c_re = 3.0f * (x - width / 2.0f) / width - 0.5f;
    float c_im = 2.0f * (height / 2.0f - y) / height;
    float re = 0, im = 0;
    int n = 0;
    for (; n < iterations && re * re + im * im <= 4; n++) {
        float next = re * re - im * im + c_re;
        im = 2 * re * im + c_im;
        re = next;
    }
    image[y * width + x] = n == iterations;
}`;

const DEFAULTS = { width: 128, height: 64, iterations: 255 };
/** @type {Map<string, number>} */
const LIMITS = new Map(Object.entries({ width: 1024, height: 1024, iterations: 1000 }));
const BLOCK = [32, 8];

/** @type {import('polykern').Builtins} */
const cu = Polyglot.eval('grcuda', 'CU');
const mandelbrot = cu.buildkernel(source, 'mandelbrot');

/** @param {typeof DEFAULTS} settings */
async function draw({ width, height, iterations }) {
  const image = cu.DeviceArray('int', height, width);
  const grid = [Math.ceil(width / BLOCK[0]), Math.ceil(height / BLOCK[1])];
  mandelbrot(grid, BLOCK)(image, width, height, iterations);
  const pixels = await image.read(); // other requests are served while this waits
  image.free();
  const marks = Array.from(pixels, (inside) => (inside ? '*' : ' ')).join('');
  const rows = Array.from({ length: height }, (_, y) => marks.slice(y * width, (y + 1) * width));
  return rows.join('\n');
}

/** @type {(name: string, text: string) => string | undefined} */
function checkParameter(name, text) {
  const limit = LIMITS.get(name);
  if (limit === undefined) return `the parameters are ${[...LIMITS.keys()].join(', ')}`;
  if (/^[1-9]\d*$/.test(text) && Number(text) <= limit) return undefined;
  return `${name} must be a whole number from 1 to ${limit}`;
}

/** @type {(request: http.IncomingMessage) => Promise<[status: number, text: string]>} */
async function respond({ method, url = '/' }) {
  const [path, ...query] = url.split('?');
  if (path !== '/') return [404, 'the picture is at /'];
  if (method !== 'GET') return [405, 'only GET is served'];
  const settings = { ...DEFAULTS };
  for (const [name, text] of new URLSearchParams(query.join('?'))) {
    const problem = checkParameter(name, text);
    if (problem) return [400, problem];
    Object.assign(settings, { [name]: Number(text) });
  }
  return [200, await draw(settings)];
}

const server = http.createServer(async (request, response) => {
  const [status, text] = await respond(request).catch((error) => {
    console.error(error);
    return [500, 'the picture could not be drawn'];
  });
  response.writeHead(Number(status), { 'Content-Type': 'text/plain; charset=utf-8', Allow: 'GET' });
  response.end(`${text}\n`);
});

const [port = '3000', host = '127.0.0.1'] = process.argv.slice(2);
server.listen(Number(port), host, () => {
  const { address, port: bound } = server.address();
  console.log(`Listening on http://${address.includes(':') ? `[${address}]` : address}:${bound}/`);
});
