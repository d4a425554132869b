// Patterns are relative to the repository's root, where scripts/lint-console runs ESLint.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["router/**/*.js"], languageOptions: { globals: globals.browser } },
  // Some functions of the tests run in the page.
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, document: "readonly" } } },
];
