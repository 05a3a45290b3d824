// Types for the parts of Node.js that this project uses. Not every build of Node.js comes with
// @types/node, and the project installs nothing from npm.

declare function require(id: string): any;
declare const console: { log(...args: unknown[]): void; error(...args: unknown[]): void };
declare const process: {
  argv: string[];
  exitCode?: number;
  hrtime: { bigint(): bigint };
  stdin: object;
  stdout: { write(text: string): boolean };
  on(event: 'exit', listener: () => void): void;
};
declare const URLSearchParams: new (query: string) => Iterable<[string, string]>;

interface ErrorConstructor {
  captureStackTrace(error: object, above: Function): void;
}

declare module '*.node' {
  export function start(helpers: object): object;
}

declare module 'node:util' {
  export const inspect: { readonly custom: unique symbol };
  export const types: {
    isAnyArrayBuffer(value: unknown): value is ArrayBufferLike;
    isDataView(value: unknown): value is DataView;
  };
}

declare module 'node:fs' {
  export function existsSync(path: string): boolean;
  export function readFileSync(path: string, encoding: 'utf8'): string;
}

declare module 'node:readline' {
  export function createInterface(options: { input: object }): {
    on(event: 'line', listener: (line: string) => void): void;
  };
}

declare module 'node:vm' {
  export function runInThisContext(source: string): unknown;
}

declare module 'node:http' {
  export interface IncomingMessage {
    method?: string;
    url?: string;
  }
  interface ServerResponse {
    writeHead(status: number, headers: Record<string, string>): void;
    end(body: string): void;
  }
  export function createServer(listener: (request: IncomingMessage, to: ServerResponse) => void): {
    listen(port: number, host: string, listening: () => void): void;
    address(): { address: string; port: number };
  };
}
