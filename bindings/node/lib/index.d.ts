/** An element type, as `DeviceArray.type` spells it. */
export type ElementType =
  | 'bool'
  | `${'int' | 'uint'}${8 | 16 | 32 | 64}`
  | `float${16 | 32 | 64}`
  | 'bfloat16'
  | `complex${64 | 128}`
  | `float8_${'e4m3fn' | 'e5m2'}`;

/** A complex number: an element of a complex array, an operand, or a kernel's argument. */
export class Complex {
  constructor(real: number, imag?: number);
  readonly real: number;
  readonly imag: number;
}

/** A typed array. */
export interface Dense<T = number> extends ArrayBufferView, Iterable<T> {
  readonly length: number;
  [index: number]: T;
}

/**
 * Indices from `start` up to `stop`, `step` apart. An omitted bound means that end of the array.
 */
export type Range = [start?: number | null, stop?: number | null, step?: number | null];

/** A mask, or indices in any order. An Array of numbers is not one, since it is a range. */
export type IndexArray =
  | DeviceArray<any>
  | ArrayBufferView
  | readonly boolean[]
  | readonly (readonly unknown[])[];

/**
 * One of NumPy's subscripts. Negative numbers count from the end, `null` is a new axis, and `'...'`
 * stands for all the dimensions that are not named.
 */
export type Selector = number | bigint | Range | IndexArray | null | '...';

/** Elements on the host or on the device. */
export type Data = DeviceArray<any> | ArrayBufferView | ArrayBufferLike | readonly unknown[];

type Scalar = number | bigint | boolean | Complex;
type Leaf<T> = T extends DeviceArray<infer Item> ? Leaf<Item> : T;
type Nested<T> = T extends DeviceArray<infer Item> ? Nested<Item>[] : T;
type DenseOf<T> = Dense<Leaf<T> extends bigint ? bigint : number>;

/**
 * An array operation on this array. If the last argument is an object literal, it holds keywords.
 */
type Method<Result> = (...args: unknown[]) => Result;

/**
 * An array that kernels use, or a view of one. `T` is what an index gives: a number, a bigint for
 * the 64-bit integer types, a boolean, a Complex, or a row.
 */
export interface DeviceArray<T = number> extends Iterable<T> {
  /** A read waits for the kernels that write that element. A bad index throws. */
  [index: number]: T;
  /** The size of the first dimension. */
  readonly length: number;
  readonly shape: number[];
  readonly type: ElementType;
  readonly order: 'C' | 'F';
  readonly isMemoryFreed: boolean;
  /** The first element's device address. Once this is read, the array lives until `free()`. */
  readonly pointer: number | bigint;

  /** An element, or a view of the same memory. With a mask or indices, it is a new array. */
  at(index: number | bigint): T;
  at(...ranges: Range[]): DeviceArray<T>;
  at(...selectors: Selector[]): any;
  /** Stores a number, or data that broadcasts, in the selected elements. The default is all. */
  assign(source: Data | Scalar, ...selectors: Selector[]): this;
  /** Copies all elements, or the first `count`. A number is taken as an address. */
  copyFrom(source: Data | number | bigint, count?: number): void;
  copyTo(destination: Data | number | bigint, count?: number): void;
  /** A copy of all elements, row by row. A complex element takes two numbers. */
  toTypedArray(): DenseOf<T>;
  /** A copy as nested arrays. */
  toArray(): Nested<T>[];
  toJSON(): Nested<T>[];
  /**
   * Reads what `at` selects, without blocking the event loop. A view is read into a typed array.
   * The result has the values at the time of the call: later launches and writes do not change it.
   */
  read(...ranges: Range[]): Promise<DenseOf<T>>;
  read(index: number | bigint): Promise<T extends DeviceArray<any> ? DenseOf<T> : T>;
  read(...selectors: Selector[]): Promise<any>;
  /** Frees the memory now, rather than when the array is garbage collected. */
  free(): void;

  // Array functions. Those typed `any` return an array, or a number if no dimension is left.
  readonly T: DeviceArray<T>;
  readonly mT: DeviceArray<T>;
  readonly real: DeviceArray<any>;
  readonly imag: DeviceArray<any>;
  fill(value: Scalar): DeviceArray<T>;
  nonzero(): DeviceArray<bigint>[];
  copy: Method<DeviceArray<T>>;
  transpose: Method<DeviceArray<T>>;
  swapaxes: Method<DeviceArray<T>>;
  conj: Method<DeviceArray<T>>;
  conjugate: Method<DeviceArray<T>>;
  round: Method<DeviceArray<T>>;
  astype: Method<DeviceArray<any>>;
  view: Method<DeviceArray<any>>;
  flatten: Method<DeviceArray<any>>;
  ravel: Method<DeviceArray<any>>;
  repeat: Method<DeviceArray<any>>;
  diagonal: Method<DeviceArray<any>>;
  compress: Method<DeviceArray<any>>;
  clip: Method<DeviceArray<any>>;
  cumsum: Method<DeviceArray<any>>;
  cumprod: Method<DeviceArray<any>>;
  argsort: Method<DeviceArray<any>>;
  argpartition: Method<DeviceArray<any>>;
  sort: Method<null>;
  partition: Method<null>;
  put: Method<null>;
  reshape: Method<any>;
  squeeze: Method<any>;
  take: Method<any>;
  choose: Method<any>;
  searchsorted: Method<any>;
  sum: Method<any>;
  prod: Method<any>;
  mean: Method<any>;
  var: Method<any>;
  std: Method<any>;
  min: Method<any>;
  max: Method<any>;
  all: Method<any>;
  any: Method<any>;
  argmin: Method<any>;
  argmax: Method<any>;
  trace: Method<any>;
  dot: Method<any>;
  matmul: Method<any>;
}

/** A kernel with its grid and block. A call checks the arguments, queues a launch and returns. */
export interface ConfiguredKernel {
  (...args: unknown[]): ConfiguredKernel;
}

export type Extent = number | readonly number[];

export interface Kernel {
  (grid: Extent, block: Extent, sharedBytes?: number, stream?: object): ConfiguredKernel;
  (grid: Extent, block: Extent, stream: object): ConfiguredKernel;
  readonly name: string;
  readonly ptx: string;
  readonly compiler: 'nvrtc' | 'nvcc' | null;
  readonly launchCount: number;
  readonly parameters: { name: string; type: string; access: 'in' | 'inout' | null }[];
}

export interface BuildKeywords {
  compiler?: 'auto' | 'nvrtc' | 'nvcc';
  defines?: readonly string[] | Record<string, string | number | boolean | null>;
  include_dirs?: readonly string[];
  options?: readonly string[];
}

export interface Module {
  kernel(name: string, parameters?: string): Kernel;
  variable<T = number>(name: string): DeviceArray<T>;
  readonly kernels: string[];
  readonly compiler: 'nvrtc' | 'nvcc';
  readonly ptx: string;
}

type Order = 'C' | 'F';

type Optional<T> = T | null | undefined;

/** What `quantize` gives. `linear` and `embedding` take it as a weight. */
export type Quantized = [DeviceArray<any>, DeviceArray<any>];

/** A function whose optional parameters come by position, or by name in a last object. */
type Layer<Needed extends unknown[], Rest extends unknown[], Keywords, Result = DeviceArray<any>> = (
  ...args: [...Needed, ...Prefix<Rest>] | [...Needed, ...Prefix<Rest>, Partial<Keywords>]
) => Result;
type Prefix<T extends unknown[]> = T extends [...infer Head, unknown] ? T | Prefix<Head> : [];

type Softmax = Layer<[Data], [number, string], { dim: number; axis: number; dtype: string }>;
type Activation = Layer<[Data], [boolean], { inplace: boolean }>;
type Weight = Optional<Data>;
type PerRow = Optional<number | bigint | Data>;

/** The operations of neural networks. */
export interface NeuralNetworks {
  relu: Activation;
  silu: Activation;
  gelu: Layer<[Data], ['none' | 'tanh'], { approximate: 'none' | 'tanh' }>;
  softmax: Softmax;
  log_softmax: Softmax;
  layer_norm: Layer<
    [Data, Extent],
    [Weight, Weight, number],
    { weight: Weight; bias: Weight; eps: number }
  >;
  rms_norm: Layer<[Data, Extent], [Weight, number], { weight: Weight; eps: number }>;
  linear: Layer<[Data, Data | Quantized], [Weight], { bias: Weight }>;
  embedding(input: Data | number | bigint, weight: Data | Quantized): DeviceArray<any>;
  rope: Layer<
    [Data, Data],
    [Weight],
    { frequencies: Weight; base: number; interleaved: boolean }
  >;
  scaled_dot_product_attention: Layer<
    [Data, Data, Data],
    [Weight, number, boolean],
    { attn_mask: Weight; dropout_p: number; is_causal: boolean; scale: number; enable_gqa: boolean }
  >;
  quantize: Layer<[Data], [number, number], { bits: number; group_size: number }, Quantized>;
  dequantize: Layer<[Quantized], [string], { dtype: string }>;
  kv_cache: Layer<[number, number, number, number], [string], { dtype: string }>;
  cache_write(cache: DeviceArray<any>, key: Data, value: Data, slots: Data): null;
  paged_attention: Layer<[Data, Data, Data, Data], [], { scale: number }>;
  /** Gives an array of tokens, or one token if `logits` has one dimension. */
  sample: Layer<
    [Data],
    [],
    { temperature: PerRow; top_k: PerRow; top_p: PerRow; seed: PerRow | object },
    any
  >;
}

/** A `Texture`, a `Surface` or a `TensorMap`. Pass it to a kernel. */
export interface Descriptor {
  readonly array: DeviceArray<any>;
}

type AddressMode = 'clamp' | 'border' | 'wrap' | 'mirror';

export interface SurfaceKeywords {
  channels?: number;
  geometry?: '1d' | '2d' | '3d' | '1d_layered' | '2d_layered';
}

export interface TextureKeywords {
  filter?: 'point' | 'nearest' | 'linear';
  address?: AddressMode | readonly AddressMode[];
  normalized?: boolean;
  border?: number | readonly number[];
  read?: 'element' | 'normalized';
  channels?: number;
  geometry?: SurfaceKeywords['geometry'] | 'fetch' | 'cubemap' | 'cubemap_layered';
}

export interface TensorMapKeywords {
  swizzle?: 0 | 32 | 64 | 128;
  fill?: 'zero' | 'nan';
  element_strides?: Extent;
  l2_promotion?: 0 | 64 | 128 | 256;
}

/** The namespace of builtins. */
export interface Builtins {
  DeviceArray: {
    <T = number>(
      type: string,
      size: number,
      ...more: (number | Order | { order: Order })[]
    ): DeviceArray<T>;
    <T = number>(type: string): (...sizes: (number | Order)[]) => DeviceArray<T>;
    map<T = number>(type: string, data: Data): DeviceArray<T>;
    map<T = number>(type: string): (data: Data) => DeviceArray<T>;
  };
  buildkernel(source: string, name: string, keywords?: BuildKeywords): Kernel;
  buildkernel(source: string, name: string, parameters: string, keywords?: BuildKeywords): Kernel;
  buildmodule(source: string, keywords?: BuildKeywords & { kernels?: readonly string[] }): Module;
  bindkernel(file: string, name: string, parameters?: string): Kernel;
  Texture(array: Data, keywords?: TextureKeywords): Descriptor;
  Surface(array: DeviceArray<any>, keywords?: SurfaceKeywords): Descriptor;
  TensorMap(array: DeviceArray<any>, box: Extent, keywords?: TensorMapKeywords): Descriptor;
  readonly nn: NeuralNetworks;
  readonly [name: string]: any;
}

/** polykern throws standard errors with an added `code`, such as `'PK_ERR_INDEX'`. */
export interface Failure extends Error {
  code: `PK_ERR_${string}`;
}

/** The options that `polykern --help` lists. A null or undefined option keeps its default. */
export type Options = Record<string, string | number | boolean | null | undefined>;

/** A runtime with its own options, variables, arrays and kernels. */
export class Context {
  constructor(options?: Options);
  readonly backend: 'cuda' | 'cpu';
  readonly CU: Builtins;
  /** Runs a script, such as `'float[1000]'`, and gives the value of its last statement. */
  eval(source: string): any;
  /** Copies `data` into a new array. The default type is that of `data`. */
  array<T = number>(data: Data, type?: string, keywords?: { order?: Order }): DeviceArray<T>;
  /** Waits for all queued work. Results are correct without it; use it for timing. */
  synchronize(): void;
  /** A snapshot of the counters. Later versions may add more. */
  stats(): Record<string, number>;
  /** Finishes queued work and frees the context's memory. Closing twice is harmless. */
  close(): void;
}

// These use the default context, which opens on first use.
export const CU: Builtins;
declare const evaluate: Context['eval'];
export { evaluate as eval };
export const array: Context['array'];
export const synchronize: Context['synchronize'];
export const stats: Context['stats'];

/** GraalVM's entry point, for the languages `'grcuda'` and `'js'`. */
export const Polyglot: { eval(language: string, source: string): any };
