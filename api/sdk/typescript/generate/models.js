// TypeScript types for schemas.

/** @typedef {Record<string, any>} Schema */

/** @type {Record<string, string>} The plain names belong to the classes that act, or to the language. */
const RENAMED = {
  Sandbox: "SandboxInfo",
  Result: "GatheredResult",
  NewSandbox: "NewSandboxOptions",
  Image: "ImageInfo",
};

/** @param {(string | undefined)[]} paragraphs */
export function comment(...paragraphs) {
  const text = paragraphs.filter(Boolean).join("\n\n").trim().replaceAll("*/", "*\\/");
  return text ? `  /** ${text.replaceAll("\n", "\n   * ")} */\n` : "";
}

export class Models {
  /** @param {Schema} description */
  constructor(description) {
    this.description = description;
    /** @type {Map<string, string>} */
    this.named = new Map([["Bytes", "string | Uint8Array"]]);
  }

  module() {
    return [...this.named].map(([name, type]) => `export type ${name} = ${type};\n`).join("\n");
  }

  /**
   * With its reference followed, and the parts of an allOf merged.
   * @param {Schema} schema
   * @returns {Schema}
   */
  resolved({ $ref, allOf, ...own }) {
    if ($ref) {
      const [section, name] = $ref.split("/").slice(-2);
      return { ...this.resolved(this.description.components[section][name]), ...own };
    }
    if (!allOf) return own;
    const parts = [...allOf, own].map((part) => this.resolved(part));
    return {
      type: "object",
      properties: Object.assign({}, ...parts.map((part) => part.properties)),
      required: parts.flatMap((part) => part.required ?? []),
    };
  }

  /**
   * Defines a type, and gives its name: the schema's own if it has one.
   * @param {Schema} schema
   * @param {string} fallback
   * @returns {string}
   */
  define(schema, fallback) {
    const own = schema.$ref?.split("/").at(-1);
    const name = own ? (RENAMED[own] ?? own) : fallback;
    if (!this.named.has(name)) this.named.set(name, this.typeOf(this.resolved(schema)));
    return name;
  }

  /**
   * @param {Schema} given
   * @returns {string}
   */
  typeOf(given) {
    if (given.$ref) return this.define(given, "");
    const schema = this.resolved(given);
    const { type, oneOf, properties, additionalProperties: values } = schema;
    const choices = schema.enum ?? ("const" in schema && [schema.const]);

    if (oneOf) return oneOf.map((/** @type {Schema} */ one) => this.typeOf(one)).join(" | ");
    if (Array.isArray(type))
      return type.map((one) => this.typeOf({ ...schema, type: one })).join(" | ");
    if (choices) return choices.map((/** @type {string} */ one) => JSON.stringify(one)).join(" | ");
    if (type === "array") return `Array<${this.typeOf(schema.items)}>`;
    if (type !== "object") return type === "integer" ? "number" : (type ?? "unknown");
    if (!properties) return `Record<string, ${values ? this.typeOf(values) : "unknown"}>`;

    const members = Object.entries(properties).map(([key, value]) => {
      const { description, contentEncoding } = this.resolved(value);
      const remark = comment(description, contentEncoding && "In base64.");
      return `${remark}  ${key}${schema.required?.includes(key) ? "" : "?"}: ${this.typeOf(value)};\n`;
    });
    return `{\n${members.join("")}}`;
  }
}
