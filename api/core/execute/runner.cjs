// Runs executed JavaScript in the guest (docs/reference/mcp.md). The host trusts none of this.
const fs = require("fs");

const FROM_HOST = 0;
const TO_HOST = 3;
const HEAD_SIZE = 8;
const FILE_NAME = "<code>";
const HEADER_LINES = 2; // that the Function constructor puts before a body
const IMPORT =
  /import\s*(?:([\w$]+)\s*,?\s*)??(?:\*\s*as\s+([\w$]+)|\{([^}]*)\})?\s*(?:from\s*)?("[^"]*"|'[^']*')/;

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
  const own = text
    .replace(/(?<=^ +at .*<code>:)\d+/gm, (line) => String(Number(line) - HEADER_LINES))
    .split("\n")
    .filter((line) => !/^ +at (?!.*<code>:\d)/.test(line));
  const kind = /^RangeError: Array buffer allocation failed/.test(text) ? "memory" : "error";
  send(kind, Buffer.from(own.join("\n").slice(0, 4096)).toString().replaceAll("\0", ""));
  process.exit(0);
}

/**
 * Only this way of compiling says where a syntax error is, in the first lines of the stack.
 * @param {string} code
 */
function findSyntaxError(code) {
  const options = { filename: FILE_NAME, lineOffset: -1 };
  try {
    new (require("vm").Script)(`(async function (api, require) {\n${code}\n})`, options);
  } catch (error) {
    return /** @type {Error} */ (error);
  }
}

/**
 * The call that does the same as an import statement, on as many lines.
 * @param {string} statement
 * @param {(string | undefined)[]} parts
 */
function importByCall(statement, ...[main, whole, named, module]) {
  const names = [main && `default: ${main}`, named?.replace(/\s+as\s+/g, ": ")].filter(Boolean);
  const patterns = [whole, `{${names}}`].filter(Boolean);
  const call = `const ${patterns.map((pattern) => `${pattern} = await import(${module})`)};`;
  return call + "\n".repeat(statement.split("\n").length - call.split("\n").length);
}

/** @param {string} code */
function compile(code) {
  const AsyncFunction = /** @type {FunctionConstructor} */ (main.constructor);
  // Each turn replaces the import statement that the parser points at, so strings stay as they are.
  for (;;) {
    try {
      return AsyncFunction("api", "require", `${code}\n//# sourceURL=${FILE_NAME}`);
    } catch (unplaced) {
      const error = findSyntaxError(code);
      if (!error?.message.includes("import statement")) throw error ?? unplaced;
      const lines = code.split("\n");
      const rest = lines.splice(Number(/\d+/.exec(String(error.stack))) - 1).join("\n");
      if (!IMPORT.test(rest)) throw error;
      code = [...lines, rest.replace(IMPORT, importByCall)].join("\n");
    }
  }
}

async function main() {
  send("value", await compile(receive())(api, require));
  process.exit(0);
}

process.on("uncaughtException", fail);
main().catch(fail);
