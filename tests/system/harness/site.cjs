// site.cjs FOLDER ADDRESS...: a web server that repeats secrets in every way that it can think of.
// The folder has its certificate and the files that it serves, and gets a line for each request.
const { spawn, execFileSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const http = require("node:http");
const http2 = require("node:http2");
const zlib = require("node:zlib");

const [folder, ...addresses] = process.argv.slice(2);
const pem = fs.readFileSync(`${folder}/site.pem`);
const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));
const keyOf = (request) => (request.headers.authorization ?? "").replace(/^\w+ /, "");
const codings = {
  gzip: zlib.gzipSync,
  deflate: zlib.deflateSync,
  br: zlib.brotliCompressSync,
  zstd: (input) => execFileSync("zstd", { input }),
  compress: (input) => input,
};

function finish(answer, body, headers = {}) {
  answer.writeHead(200, { "content-length": Buffer.byteLength(body), ...headers }).end(body);
}

async function pour(answer, bytes) {
  const piece = Buffer.alloc(1 << 16, "0123456789abcde\n");
  for (; bytes > 0 && !answer.destroyed; bytes -= piece.length)
    if (!answer.write(piece)) await new Promise((go) => answer.once("drain", go));
  answer.end();
}

function git(request, answer, url) {
  if (!request.headers.authorization)
    return answer.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
  const env = {
    ...process.env,
    GIT_PROJECT_ROOT: folder,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "me",
    PATH_INFO: url.pathname,
    QUERY_STRING: url.search.slice(1),
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"] ?? "",
    GIT_PROTOCOL: request.headers["git-protocol"] ?? "",
  };
  const backend = spawn("git", ["http-backend"], { env });
  const pieces = [];
  request.pipe(backend.stdin);
  backend.stdout.on("data", (piece) => pieces.push(piece));
  backend.on("close", () => {
    const all = Buffer.concat(pieces);
    const type = /Content-Type: (\S+)/.exec(all.toString("latin1"))[1];
    finish(answer, all.subarray(all.indexOf("\r\n\r\n") + 4), { "content-type": type });
  });
}

const routes = {
  echo(request, answer, url) {
    const coding = url.searchParams.get("coding");
    const text = `key=${keyOf(request)} `.repeat(url.searchParams.get("times") ?? 1);
    const headers = { "x-echo": keyOf(request), "alt-svc": 'h3=":443"' };
    headers["content-type"] = url.searchParams.get("type") ?? "text/plain";
    if (coding) headers["content-encoding"] = coding;
    finish(answer, coding ? codings[coding](text) : text, headers);
  },
  encoded(request, answer) {
    const key = keyOf(request);
    const forms = ["", "a", "ab"].map((start) => Buffer.from(start + key).toString("base64"));
    finish(answer, [...forms, encodeURIComponent(key), key.replaceAll("/", "\\/")].join("\n"));
  },
  async drip(request, answer) {
    answer.setHeader("trailer", "x-echo");
    for (const letter of keyOf(request)) {
      answer.write(letter);
      await pause(2);
    }
    answer.addTrailers({ "x-echo": keyOf(request) });
    answer.end();
  },
  async events(request, answer) {
    answer.writeHead(200, { "content-type": "text/event-stream" });
    for (let i = 0; i < 3000 && !answer.destroyed; i++) {
      answer.write(`data: ${keyOf(request)}\n\n`);
      await pause(i ? 100 : 0);
    }
    answer.end();
  },
  large(request, answer, url) {
    answer.setHeader("content-length", url.searchParams.get("bytes"));
    return pour(answer, Number(url.searchParams.get("bytes")));
  },
  async digest(request, answer) {
    const hash = createHash("sha256");
    for await (const piece of request) hash.update(piece);
    finish(answer, hash.digest("hex"));
  },
  mirror: (request, answer) => request.pipe(answer),
  redirect: (request, answer, url) =>
    answer.writeHead(302, { location: url.searchParams.get("to") }).end(),
  async broken(request, answer) {
    answer.write(`some of it\n${keyOf(request).slice(0, -1)}`);
    await pause(100);
    if (request.stream) request.stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR);
    else request.socket.destroy();
  },
  files(request, answer, url) {
    const path = folder + url.pathname.replace(/\/$/, "/index.html");
    const type = path.endsWith(".html") ? "text/html" : "application/octet-stream";
    if (fs.existsSync(path)) finish(answer, fs.readFileSync(path), { "content-type": type });
    else answer.writeHead(404).end();
  },
  repos: git,
};

async function serve(request, answer) {
  const url = new URL(request.url, "http://site");
  const { method, headers, httpVersion: version } = request;
  const seen = { method, url: request.url, headers, version, at: request.socket.localAddress };
  fs.appendFileSync(`${folder}/seen`, `${JSON.stringify(seen)}\n`);
  const route = routes[url.pathname.split("/")[1]] ?? (() => finish(answer, "hello"));
  await Promise.resolve(route(request, answer, url)).catch(() => answer.destroy());
}

const secure = () => http2.createSecureServer({ key: pem, cert: pem, allowHTTP1: true }, serve);
const listening = addresses.map((each) => {
  const { protocol, hostname, port } = new URL(each.replace(/^(\w+)/, "x$1"));
  const make = { "xhttps:": secure, "xhttp:": http.createServer, "xh2c:": http2.createServer };
  const server = make[protocol](serve);
  return new Promise((go) => server.listen(port, hostname.replace(/[[\]]/g, ""), go));
});
process.on("uncaughtException", console.error);
void Promise.all(listening).then(() => console.log("ready"));
