import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import typescript from 'typescript-eslint'

export default defineConfig(
  { ignores: ['dist', '.cache', '.tap', '.serverless', '**/*.generated.js'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['test/dashboard/**'], languageOptions: { globals: globals.browser } },
  {
    files: ['test/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector:
            'CallExpression[callee.object.name="t"]:matches([callee.property.name=/^(has|hasStrict|same)$/], [callee.property.name="match"]:not([arguments.1.regex], [arguments.1.callee.name="RegExp"]))',
          message: 'This accepts extra elements, substrings or other types. Use t.fits or t.strictSame.',
        },
      ],
    },
  },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'off',
      '@typescript-eslint/no-confusing-void-expression': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      // The Kubernetes client declares its wire types as classes, and they arrive as plain JSON.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-unsafe-enum-assignment': 'off',
      'max-depth': ['error', 4],
      'max-lines': ['error', 400],
      'max-params': ['error', 5],
    },
  },
)
