import js from "@eslint/js";
import typescript from "typescript-eslint";

const nodeGlobals = [
  "AbortController",
  "AbortSignal",
  "Buffer",
  "URL",
  "console",
  "process",
  "require",
  "setTimeout",
];

export default typescript.config(
  { ignores: ["build/", "**/dist/", "**/generated/"] },
  js.configs.recommended,
  {
    files: ["**/*.{js,cjs,mjs}"],
    languageOptions: { globals: Object.fromEntries(nodeGlobals.map((name) => [name, false])) },
  },
  {
    files: ["api/**/*.ts"],
    extends: typescript.configs.recommendedTypeChecked,
    languageOptions: { parserOptions: { projectService: true } },
  },
);
