// For each byte on a pipe, it tells the main thread. If that is too busy to hear, it ends its work.
const fs = require("fs");
const inspector = require("inspector");
const { parentPort, workerData } = require("worker_threads");

const PATIENCE_MS = 300;
const { interrupts, heard } = workerData;
const session = new inspector.Session();

session.connectToMainThread();
fs.createReadStream("", { fd: interrupts }).on("data", () => {
  const before = Atomics.load(heard, 0);
  parentPort.postMessage(null);
  if (Atomics.wait(heard, 0, before, PATIENCE_MS) === "timed-out")
    session.post("Runtime.terminateExecution");
});
