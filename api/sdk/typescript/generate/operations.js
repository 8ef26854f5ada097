// One method for each operation of the API.
import { comment } from "./models.js";

/** @typedef {import("./models.js").Models} Models */
/** @typedef {import("./models.js").Schema} Schema */

const JSON_TYPE = "application/json";
const EVENTS = "application/x-ndjson";
// Those whose events have a log besides their progress.
const LOGGING = ["buildImage"];
const HEADER = `import type { Socket } from "node:net";

import { pathOf } from "../call.js";
import type { CallOptions, Content, Event, LogOptions, OnceOptions, ProgressOptions } from "../call.js";
import type { Transport } from "../transport.js";
import type * as models from "./models.js";

export abstract class Operations {
  /** @internal */
  declare transport: Transport;
`;

const STRING = { type: "string" };
const TIME = { kind: "string or Date", schema: { oneOf: [STRING, { type: "Date" }] } };
const LABELS = [
  { type: "array", items: STRING },
  { type: "object", additionalProperties: STRING },
];
/** @type {Record<string, {kind: string, schema: Schema}>} What query.ts makes a query's text of. */
const RICHER = {
  path: { kind: "string or Uint8Array", schema: { $ref: "#/components/schemas/Bytes" } },
  label: { kind: "labels", schema: { oneOf: [STRING, ...LABELS] } },
  from: TIME,
  to: TIME,
};

/**
 * @param {Models} models
 * @param {Schema} parameter
 */
function queryValue(models, { name, schema, "x-repeatable": repeats }) {
  const plain = repeats
    ? { kind: "strings", schema: { type: "array", items: schema } }
    : { kind: models.resolved(schema).type ?? "string", schema };
  return RICHER[name] ?? plain;
}

/**
 * @param {Models} models
 * @param {Schema[]} parameters
 */
function queryKinds(models, parameters) {
  const entries = parameters.map((one) => [one.name, queryValue(models, one).kind]);
  return JSON.stringify(Object.fromEntries(entries));
}

/**
 * @param {Models} models
 * @param {Schema[]} parameters
 */
function querySchema(models, parameters) {
  const entries = parameters.map((one) => [
    one.name,
    { ...queryValue(models, one).schema, description: one.description },
  ]);
  const required = parameters.filter((one) => one.required).map((one) => one.name);
  return { type: "object", properties: Object.fromEntries(entries), required };
}

/**
 * The return type, and the method of the transport that gives it.
 * @param {Models} models
 * @param {Schema} responses
 * @param {string} title
 * @returns {[string, string]}
 */
function answerOf(models, responses, title) {
  const contents = { ...responses[200]?.content, ...responses[201]?.content };
  const schema = contents[JSON_TYPE]?.schema;

  if (responses[101]) return ["Promise<Socket>", "upgraded(call)"];
  if (!Object.keys(contents).length) return ["Promise<void>", "nothing(call)"];
  if (contents["text/plain"]) return ["Promise<string>", "text(call)"];
  if (contents["image/png"]) return ["Promise<Uint8Array>", "bytes(call)"];
  if (!schema && contents[EVENTS]) return ["AsyncGenerator<Event>", "events(call)"];
  if (!schema) return ["AsyncGenerator<Uint8Array>", "chunks(call)"];

  const { nextCursor, ...fields } = models.resolved(schema).properties;
  const [key = "", ...others] = Object.keys(fields);
  const items = !others.length && fields[key].items;
  const type = `models.${models.define(items || schema, `${title}Result`)}`;
  const promise = `Promise<${type}${items ? "[]" : ""}>`;

  if (nextCursor) return [`AsyncGenerator<${type}>`, `items(call, "${key}")`];
  if (responses[201] && contents[EVENTS]) return [promise, items ? "made(call)" : "madeOne(call)"];
  return [promise, items ? `listed(call, "${key}")` : "json(call)"];
}

/**
 * @param {Models} models
 * @param {string} verb
 * @param {string} path
 * @param {Schema} operation
 * @param {Schema[]} parameters
 */
function method(models, verb, path, operation, parameters) {
  const { operationId, summary, description, requestBody, responses, security } = operation;
  const title = operationId[0].toUpperCase() + operationId.slice(1);
  const inPath = parameters.filter((one) => one.in === "path");
  const inQuery = parameters.filter((one) => one.in === "query");
  const [mediaType, body] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  const [returned, how] = answerOf(models, responses, title);
  const isOnce = parameters.some((one) => one.name === "Idempotency-Key");

  const takes = inPath.map(
    ({ name, schema }) => `${name}: ${models.typeOf(models.resolved(schema))}`,
  );
  const template = path.replaceAll("{", "${");
  const call = [`method: "${verb.toUpperCase()}"`, `path: () => pathOf\`${template}\``];
  if (mediaType && mediaType !== JSON_TYPE) {
    takes.push("content: Content");
    call.push("content", `contentType: "${mediaType}"`);
  }
  const schema =
    mediaType === JSON_TYPE ? body.schema : inQuery.length && querySchema(models, inQuery);
  if (schema) {
    const fallback = models.resolved(schema).required?.length ? "" : " = {}";
    takes.push(`options: models.${models.define(schema, `${title}Options`)}${fallback}`);
    call.push(`${mediaType === JSON_TYPE ? "body" : "query"}: options`);
  }
  if (inQuery.length) call.push(`queryKinds: ${queryKinds(models, inQuery)} as const`);
  const reports = LOGGING.includes(operationId) ? "LogOptions" : "ProgressOptions";
  const extras = isOnce ? "OnceOptions" : how.startsWith("made") ? reports : "CallOptions";
  takes.push(`extras: ${extras} = {}`);
  if (isOnce) call.push("takesIdempotencyKey: true");
  if (security) call.push("isPublic: true");

  return `${comment(`${summary}.`, description)}  ${operationId}(${takes.join(", ")}): ${returned} {
    const call = { ...extras, ${call.join(", ")} };
    return this.transport.${how};
  }\n`;
}

/** @param {Models} models */
export function operationsModule(models) {
  const methods = Object.entries(models.description.paths).flatMap(
    ([path, { parameters = [], ...verbs }]) =>
      Object.entries(verbs).map(([verb, operation]) => {
        const all = [...parameters, ...(operation.parameters ?? [])];
        const resolved = all.map((one) => models.resolved(one));
        return method(models, verb, path, operation, resolved);
      }),
  );
  return `${[HEADER, ...methods].join("\n")}}\n`;
}
