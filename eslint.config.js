import js from "@eslint/js";
import globals from "globals";

const asMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Names must stay text: use write().",
}));

export default [
  { ignores: ["target"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["src/**"], rules: { "no-restricted-properties": ["error", ...asMarkup] } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
