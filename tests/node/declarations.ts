// What the declarations accept and refuse. `./dev lint` checks this file, and nothing runs it.
import * as pk from 'polykern';

export async function uses(context: pk.Context) {
  const x = pk.array(new Float32Array(4));
  const m = context.CU.DeviceArray<pk.DeviceArray<bigint>>('long', 2, 3, { order: 'F' });
  pk.CU.buildkernel('', 'k', { defines: { N: 4 } })([1, 2], 32)(x, 1)(x, 2);
  const numbers: number[] = [x[0], x.at(-1), ...x.at([0, 2]), await x.read(0), ...(await x.read())];
  const bigints: bigint[] = [m[0][1], ...m.toArray()[0], ...m.toTypedArray(), ...(await m.read(1))];
  numbers.push(x.sum(), x.reshape(2, 2).max({ axis: 0 })[0], x.copy().fill(1)[0]);
  bigints.push(m.T[2][1], x.nonzero()[0][0]);
  const z = pk.array<pk.Complex>([new pk.Complex(1, 2)]).assign(new pk.Complex(3), [true]);
  numbers.push(z[0].imag, ...z.toTypedArray(), x.at(null, '...', Int32Array.of(1)).length);

  const own = new pk.Context({ devices: 2, memory_limit: '1G', data_threshold: 0.25 });
  numbers.push(own.stats().device1_launches);
  const built = own.CU.buildmodule('');
  const kernel = built.kernel(built.kernels[0]);
  const stream: object = own.CU.cudaStreamCreate();
  kernel(1, 32, stream)(x);
  kernel(1, 32, 0, stream)(x);

  const { nn } = own.CU;
  const hidden = nn.linear(nn.layer_norm(x, 4, x, { eps: 1e-6 }), nn.quantize(m, 4), null);
  numbers.push(nn.softmax(nn.gelu(hidden, 'tanh'), -1)[0], nn.sample(x, { top_k: [1, 2] }));

  const texture = own.CU.Texture(x, { filter: 'linear', address: ['border', 'clamp'], border: 1 });
  kernel(1, 32)(texture, own.CU.Surface(texture.array), own.CU.TensorMap(m, [2, 2], { swizzle: 32 }));

  // @ts-expect-error
  own.CU.Texture(x, { filter: 'cubic' });
  // @ts-expect-error
  nn.sample(x, { topk: 1 });
  // @ts-expect-error
  nn.rms_norm(x);
  // @ts-expect-error
  x[0] = 'text';
  // @ts-expect-error
  m[0][0] + 1;
  // @ts-expect-error
  x.length = 0;
  // @ts-expect-error
  pk.CU.buildkernel('', 'k')(1);
  // @ts-expect-error
  x.summ();
  // @ts-expect-error
  x.at('1:2');
  // @ts-expect-error
  pk.eval(1);
  return [numbers, bigints];
}
