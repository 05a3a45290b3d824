/** An element type, as `DeviceArray.type` spells it. */
export type ElementType =
  | 'bool'
  | `${'int' | 'uint'}${8 | 16 | 32 | 64}`
  | `float${16 | 32 | 64}`
  | 'bfloat16';

/** A typed array. */
export interface Dense<T = number> extends ArrayBufferView, Iterable<T> {
  readonly length: number;
  [index: number]: T;
}

/** Indices from `start` up to `stop`, `step` apart. An end that is left out is the array's own. */
export type Range = [start?: number | null, stop?: number | null, step?: number | null];

/** Picks along one dimension. Negative numbers count from the end. */
export type Selector = number | bigint | Range;

/** Elements on the host or on the device. */
export type Data = DeviceArray<any> | ArrayBufferView | ArrayBufferLike | readonly unknown[];

type Leaf<T> = T extends DeviceArray<infer Item> ? Leaf<Item> : T;
type Nested<T> = T extends DeviceArray<infer Item> ? Nested<Item>[] : T;
type DenseOf<T> = Dense<Leaf<T> extends bigint ? bigint : number>;

/** Takes an array operation's arguments after the array. A last object literal holds keywords. */
type Method<Result> = (...args: unknown[]) => Result;

/**
 * An array that kernels use, or a view of one. `T` is what an index gives: a number, a bigint for
 * the 64-bit integer types, a boolean, or a row.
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
  /** The device address of the first element. Reading it keeps the array until `free()`. */
  readonly pointer: number | bigint;

  /** An element, or a view of the same memory, with a selector for each leading dimension. */
  at(index: number | bigint): T;
  at(...ranges: Range[]): DeviceArray<T>;
  at(...selectors: Selector[]): any;
  /** Stores a number, or data whose shape broadcasts to this one's, in every element. */
  assign(source: Data | number | bigint | boolean): this;
  /** Copies all elements, or the first `count`. A number is an address. */
  copyFrom(source: Data | number | bigint, count?: number): void;
  copyTo(destination: Data | number | bigint, count?: number): void;
  /** A copy of all elements, row by row. */
  toTypedArray(): DenseOf<T>;
  /** A copy as nested arrays. */
  toArray(): Nested<T>[];
  toJSON(): Nested<T>[];
  /**
   * What `at` would give now, with a view as a typed array. The event loop stays free while the
   * kernels finish, and later launches and writes do not change the result.
   */
  read(...ranges: Range[]): Promise<DenseOf<T>>;
  read(index: number | bigint): Promise<T extends DeviceArray<any> ? DenseOf<T> : T>;
  read(...selectors: Selector[]): Promise<any>;
  /** Gives the memory back now, rather than when the array is collected. */
  free(): void;

  // Array operations. Those that give `any` give a number if no dimension is left, else an array.
  readonly T: DeviceArray<T>;
  transpose: Method<DeviceArray<T>>;
  copy: Method<DeviceArray<T>>;
  fill(value: number | bigint | boolean): DeviceArray<T>;
  reshape: Method<DeviceArray<any>>;
  astype: Method<DeviceArray<any>>;
  sum: Method<any>;
  prod: Method<any>;
  mean: Method<any>;
  min: Method<any>;
  max: Method<any>;
  all: Method<any>;
  any: Method<any>;
  argmin: Method<any>;
  argmax: Method<any>;
  dot: Method<any>;
  matmul: Method<any>;
}

/** Checks its arguments, queues a launch and returns. */
export interface ConfiguredKernel {
  (...args: unknown[]): ConfiguredKernel;
}

export type Extent = number | readonly number[];

export interface Kernel {
  (grid: Extent, block: Extent, sharedBytes?: number, stream?: object): ConfiguredKernel;
  (grid: Extent, block: Extent, stream: object): ConfiguredKernel;
  readonly name: string;
  readonly ptx: string;
  readonly launchCount: number;
  readonly parameters: { name: string; type: string; access: 'in' | 'inout' | null }[];
}

export interface BuildKeywords {
  defines?: readonly string[] | Record<string, string | number | boolean | null>;
  include_dirs?: readonly string[];
  options?: readonly string[];
}

export interface Module {
  kernel(name: string, parameters?: string): Kernel;
  variable<T = number>(name: string): DeviceArray<T>;
  readonly kernels: string[];
  readonly ptx: string;
}

type Order = 'C' | 'F';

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
  readonly [name: string]: any;
}

/** What polykern throws is a builtin error with a `code`, such as `'PK_ERR_INDEX'`. */
export interface Failure extends Error {
  code: `PK_ERR_${string}`;
}

/** By the names that `polykern --help` lists. One that is null or undefined keeps its default. */
export type Options = Record<string, string | number | boolean | null | undefined>;

/** A runtime with its own options, variables, arrays and kernels. */
export class Context {
  constructor(options?: Options);
  readonly backend: 'cuda' | 'cpu';
  readonly CU: Builtins;
  /** Runs a script, such as `'float[1000]'`, and gives the value of its last statement. */
  eval(source: string): any;
  /** A new array with the shape and elements of `data`, and by default its type or else float64. */
  array<T = number>(data: Data, type?: string, keywords?: { order?: Order }): DeviceArray<T>;
  /** Waits for all queued work. Results are right without it. */
  synchronize(): void;
  /** Counters. Later versions may add some. */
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
