// Runs executed JavaScript in the guest (docs/reference/mcp.md). The host trusts none of this.
const fs = require("fs");

const FROM_HOST = 0;
const TO_HOST = 3;
const HEAD_SIZE = 8;

/** @param {number} size */
function readExactly(size) {
  const bytes = Buffer.alloc(size);
  for (let at = 0; at < size; ) {
    const count = fs.readSync(FROM_HOST, bytes, at, size - at, null);
    if (!count) process.exit(1);
    at += count;
  }
  return bytes.toString();
}

const receive = () => readExactly(Number(readExactly(HEAD_SIZE)));

/**
 * @param {string} kind
 * @param {unknown} value
 */
function send(kind, value) {
  const text = JSON.stringify(value, (_, part) => (typeof part === "bigint" ? `${part}` : part));
  const line = Buffer.from(`${kind} ${text ?? "null"}\n`);
  for (let at = 0; at < line.length; ) at += fs.writeSync(TO_HOST, line, at);
}

const api = {
  /**
   * @param {string} operationId
   * @param {object} input
   */
  async call(operationId, input = {}) {
    send("call", { operationId: String(operationId), input });
    const { value, error } = JSON.parse(receive());
    if (!error) return value;
    const thrown = new Error(`${error.code}: ${error.message}`);
    throw Object.assign(thrown, { name: "ApiError", code: error.code });
  },
};

/** @param {unknown} thrown */
function fail(thrown) {
  const text = String((thrown instanceof Error && thrown.stack) || thrown);
  const own = text.split("\n").filter((line) => !/^ +at (?!.*<anonymous>:\d)/.test(line));
  const kind = /^RangeError: Array buffer allocation failed/.test(text) ? "memory" : "error";
  send(kind, Buffer.from(own.join("\n").slice(0, 4096)).toString().replaceAll("\0", ""));
  process.exit(0);
}

async function main() {
  const AsyncFunction = /** @type {FunctionConstructor} */ (main.constructor);
  send("value", await AsyncFunction("api", "require", receive())(api, require));
  process.exit(0);
}

process.on("uncaughtException", fail);
main().catch(fail);
