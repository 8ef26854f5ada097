// node_runner.cjs ANSWERS_FD INTERRUPTS_FD: runs the code of each line of its input, as a console does.
const fs = require("fs");
const inspector = require("inspector");
const Module = require("module");
const readline = require("readline");
const { inspect, promisify } = require("util");
const { Worker } = require("worker_threads");
const { prepare } = require("./node_source.cjs");
const { drawFromKernel } = require("./node_random.cjs");

const [answers, interrupts] = process.argv.slice(2).map(Number);
const session = new inspector.Session();
const post = promisify(session.post.bind(session));
const lineMaps = new Map();
let running = null;

function send(value) {
  const bytes = Buffer.from(`${JSON.stringify(value)}\n`);
  for (let sent = 0; sent < bytes.length; ) sent += fs.writeSync(answers, bytes, sent);
}

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

async function valueOf({ objectId, value, unserializableValue }) {
  const { result } = await post("Runtime.evaluate", { expression: "globalThis" });
  await post("Runtime.callFunctionOn", {
    objectId: result.objectId,
    functionDeclaration: "function (value) { this[Symbol.for('value')] = value; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  return [globalThis[Symbol.for("value")]];
}

function formsOf(value) {
  const forms = { "text/plain": inspect(value) };
  try {
    if (Array.isArray(value) || value?.constructor === Object)
      forms["application/json"] = JSON.parse(JSON.stringify(value));
  } catch {
    // It has a cycle or a BigInt, and so only its text.
  }
  return forms;
}

function errorOf(thrown, line) {
  const lines = String(thrown?.stack ?? `Uncaught ${inspect(thrown)}`).split("\n");
  const own = lines.filter((text) => !/^\s+at /.test(text) || !/node:|sandboxer\/node_|<anonymous>\)$/.test(text));
  if (!own.some((text) => text.includes("cell-"))) own.push(`    at ${line}`);
  const traceback = own.map((text) =>
    text.replace(/(cell-\d+):(\d+):(\d+)/, (whole, name, row, column) => {
      const place = lineMaps.get(name)?.findEntry(row - 1, column - 1);
      return place ? `${name}:${place.originalLine + 1}:${place.originalColumn + 1}` : whole;
    }),
  );
  return { ename: String(thrown?.name ?? "Error"), evalue: String(thrown?.message ?? thrown), traceback };
}

async function evaluate({ code, count, language }) {
  const name = `cell-${count}`;
  const { text, map } = prepare(code, language);
  if (map) lineMaps.set(name, new Module.SourceMap(map));
  const expression = `${text}\n//# sourceURL=${name}`;
  const options = { expression, replMode: true, awaitPromise: true, objectGroup: name };
  const { result, exceptionDetails: failure } = await post("Runtime.evaluate", options);
  const [value] = await valueOf(failure?.exception ?? result);
  await post("Runtime.releaseObjectGroup", { objectGroup: name });
  if (failure) return { error: errorOf(value, `${name}:${failure.lineNumber + 1}:${failure.columnNumber + 1}`) };
  const settled = await value;
  return settled === undefined ? {} : { value: formsOf(settled) };
}

function finish(request, ending) {
  if (running !== request) return;
  running = null;
  setVariables(request.covered);
  send({ count: request.count, ...ending });
}

function interrupted() {
  const message = "the code was interrupted";
  if (running) finish(running, { error: { ename: "Interrupted", evalue: message, traceback: [message] } });
}

function run(line) {
  const request = (running = JSON.parse(line));
  const own = request.ownVariables ?? {};
  setVariables(request.variables ?? {});
  request.covered = Object.fromEntries(Object.keys(own).map((name) => [name, process.env[name] ?? null]));
  setVariables(own);
  if (request.isCopy) drawFromKernel();
  evaluate(request).then(
    (ending) => finish(request, ending),
    (thrown) => (thrown?.code === "ERR_INSPECTOR_COMMAND" ? interrupted() : finish(request, { error: errorOf(thrown, `cell-${request.count}`) })),
  );
}

// A thread of its own, since an endless loop would keep a signal's handler from running.
function watchForInterrupts() {
  const heard = new Int32Array(new SharedArrayBuffer(4));
  const watcher = new Worker(`${__dirname}/node_interrupter.cjs`, { workerData: { interrupts, heard } });
  watcher.on("message", () => {
    Atomics.add(heard, 0, 1);
    Atomics.notify(heard, 0);
    interrupted();
  });
  process.on("SIGINT", () => undefined);
}

// Packages are found from the context's folder.
function offerModules() {
  const path = `${process.cwd()}/cell.cjs`;
  const importer = new Module(path);
  importer._compile("module.exports = (name) => import(name);", path);
  Object.assign(globalThis, { require: Module.createRequire(path), __load: importer.exports });
}

session.connect();
offerModules();
watchForInterrupts();
globalThis.display = (forms) => send({ shown: forms });
process.on("uncaughtException", (thrown) => console.error(thrown));
readline.createInterface({ input: process.stdin }).on("line", (line) => setImmediate(run, line)).on("close", () => process.kill(process.pid, "SIGKILL"));
