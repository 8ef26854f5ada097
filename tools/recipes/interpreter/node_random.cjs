// Node's own generators cannot be seeded anew, so a copy of a sandbox gets others in their place.
const crypto = require("crypto");
const fs = require("fs");

const source = fs.openSync("/dev/urandom", "r");

function fill(view, offset = 0, size = undefined) {
  const bytes = ArrayBuffer.isView(view) ? Buffer.from(view.buffer, view.byteOffset, view.byteLength) : Buffer.from(view);
  const unit = view.BYTES_PER_ELEMENT ?? 1;
  const end = size === undefined ? bytes.length : (offset + size) * unit;
  for (let at = offset * unit; at < end; ) at += fs.readSync(source, bytes, at, end - at, null);
  return view;
}

function randomBytes(size, callback) {
  const bytes = fill(Buffer.alloc(size));
  return callback ? process.nextTick(callback, null, bytes) : bytes;
}

function randomUUID() {
  const bytes = randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

exports.drawFromKernel = () => {
  const pool = new Uint32Array(2048);
  let used = pool.length;
  Math.random = () => {
    if (used === pool.length) [used] = [0, fill(pool)];
    return ((pool[used++] >>> 5) * 2 ** 26 + (pool[used++] >>> 6)) / 2 ** 53;
  };
  Object.assign(crypto, { randomBytes, randomUUID, randomFillSync: fill });
  Object.assign(crypto.webcrypto, { randomUUID, getRandomValues: (view) => fill(view) });
  require("module").syncBuiltinESMExports();
};
