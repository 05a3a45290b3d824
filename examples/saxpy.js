// y = a x + y, from Node.js.
'use strict';

const pk = require('polykern');

const source = `
__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}`;

const n = 1000;
const saxpy = pk.CU.buildkernel(source, 'saxpy');
const x = pk.array(new Float32Array(n).map((_, i) => i));
const y = pk.CU.DeviceArray('float', n); // zeros

saxpy(8, 128)(n, 2, x, y); // returns at once
console.log(y[n - 1]); // waits for the kernel: 1998

saxpy(8, 128)(n, 2, x, y);
y.read(n - 1).then(console.log); // does not block the event loop: 3996
