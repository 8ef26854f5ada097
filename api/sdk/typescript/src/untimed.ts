// Node's fetch gives up after five minutes of silence, and a build or a watch can be silent for
// longer. Only a dispatcher can lift that, and Node exports none, so this wraps the one in use.

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

// Every copy of undici, the library behind fetch, keeps it under this key.
const IN_USE = Symbol.for("undici.globalDispatcher.1");

const dispatcher: Dispatcher = {
  dispatch(options, handler) {
    const inUse = Reflect.get(globalThis, IN_USE) as Dispatcher;
    return inUse.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/** Options for fetch, which must be loaded by now: making a Headers does that. */
export function untimed(): RequestInit {
  return IN_USE in globalThis ? ({ dispatcher } as RequestInit) : {};
}
