// Makes code into what a console can run: with no types and no imports, and its lines where they were.
const LIBRARIES = "/usr/share/nodejs";

function bindingsOf({ specifiers }, loaded) {
  const declarations = specifiers.map(({ type, imported, local }) => {
    if (type === "ImportNamespaceSpecifier") return `${local.name} = ${loaded}`;
    return `${local.name} = (${loaded})[${JSON.stringify(imported?.name ?? imported?.value ?? "default")}]`;
  });
  return declarations.length ? `var ${declarations.join(", ")};` : `void ${loaded};`;
}

function withoutModules(code) {
  const edits = [];
  let previous = null;
  const onToken = (token) => {
    if (previous?.type.keyword === "import" && token.type.label === "(" && code[previous.start - 1] !== ".")
      edits.push([previous.start, previous.end, "__load"]);
    previous = token;
  };
  let tree;
  try {
    tree = require(`${LIBRARIES}/acorn`).parse(code, { ecmaVersion: "latest", allowImportExportEverywhere: true, allowAwaitOutsideFunction: true, onToken });
  } catch (error) {
    if (error instanceof SyntaxError) return code; // Node will say what is wrong with it
    throw error;
  }
  for (const node of tree.body) {
    if (node.type === "ImportDeclaration")
      edits.push([node.start, node.end, bindingsOf(node, `await __load(${node.source.raw})`)]);
    else if (node.type.startsWith("Export")) edits.push([node.start, node.declaration?.start ?? node.end, ""]);
  }
  for (const [start, end, text] of edits.sort((a, b) => b[0] - a[0]))
    code = code.slice(0, start) + text + code.slice(start, end).replace(/[^\n]/g, "") + code.slice(end);
  return code;
}

function withoutTypes(code) {
  const typescript = require(`${LIBRARIES}/typescript`);
  const compilerOptions = { target: "esnext", module: "esnext", preserveValueImports: true, sourceMap: true };
  const made = typescript.transpileModule(code, { compilerOptions, reportDiagnostics: true });
  const [fault] = made.diagnostics.filter(({ file }) => file);
  if (fault) {
    const line = fault.file.getLineAndCharacterOfPosition(fault.start).line + 1;
    throw new SyntaxError(`${typescript.flattenDiagnosticMessageText(fault.messageText, "\n")} (line ${line})`);
  }
  return { text: made.outputText.replace(/\/\/# sourceMappingURL=.*$/, ""), map: JSON.parse(made.sourceMapText) };
}

exports.prepare = (code, language) => {
  const { text, map } = language === "typescript" ? withoutTypes(code) : { text: code };
  return { text: /\b(import|export)\b/.test(text) ? withoutModules(text) : text, map };
};
