// The types that the files of this folder share with the addon.

/** Refers to a runtime value or a context, which is released when the handle is collected. */
export type Handle = { readonly brand: 'handle' };

export interface Operations {
  open(owner: null, ...settings: string[]): Handle;
  close(owner: Handle): void;
  eval(owner: Handle, source: string): any;
  synchronize(owner: Handle): void;
  stats(owner: Handle): Record<string, number>;
  options(owner: Handle): { name: string; value: string }[];
  finishAll(owner: null): void;
  /** Returns undefined if the result is the callee itself. */
  call(owner: Handle, callee: Handle, ...args: unknown[]): any;
  invoke(owner: Handle, self: Handle, name: string, ...args: unknown[]): any;
  /** Returns undefined if there is no such member. */
  member(owner: Handle, self: Handle, name: string): any;
  members(owner: Handle, self: Handle): string[];
  length(owner: Handle, self: Handle): number;
  get(owner: Handle, self: Handle, index: number): any;
  set(owner: Handle, self: Handle, index: number, item: unknown): void;
  index(owner: Handle, self: Handle, ...subscriptsThenSource: unknown[]): any;
  describe(owner: Handle, self: Handle): string;
  complex(owner: null, real: number, imag: number): Handle;
  list(owner: null, ...items: unknown[]): Handle;
  record(owner: null, ...namesThenValues: unknown[]): Handle;
  read(owner: Handle, self: Handle, into: ArrayBufferView): void;
  readLater(owner: Handle, self: Handle, into: ArrayBufferView): Promise<void>;
  /** Returns undefined if the copy would block and `mayWait` is false. */
  snapshot(owner: Handle, self: Handle, mayWait: boolean): any;
}

export type Helpers = Record<string, (...args: any[]) => unknown>;
