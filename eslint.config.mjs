import { posix } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** What each directory of src/ may import, besides itself. */
const layers = {
  model: [],
  linux: ['model'],
  telemetry: ['model'],
  kube: ['model', 'telemetry'],
  diagnosis: ['model', 'kube'],
  ipam: ['model', 'kube', 'diagnosis'],
  proxy: ['model', 'linux'],
  state: ['model', 'linux', 'proxy'],
  attach: ['model', 'linux', 'state'],
  sandbox: ['model', 'linux', 'proxy', 'state', 'attach'],
  cni: ['model', 'linux', 'proxy', 'state', 'attach', 'sandbox'],
  install: ['model', 'linux', 'proxy', 'state', 'attach', 'sandbox', 'telemetry'],
  migration: ['model', 'linux', 'proxy', 'telemetry', 'kube', 'diagnosis'],
  agent: [
    'model',
    'linux',
    'proxy',
    'state',
    'attach',
    'sandbox',
    'telemetry',
    'kube',
    'diagnosis',
    'ipam',
    'install',
    'migration',
  ],
  controller: ['model', 'telemetry', 'kube', 'diagnosis', 'ipam', 'migration'],
  gateway: ['model', 'linux', 'proxy', 'telemetry'],
};
const directories = [...Object.keys(layers), 'cli'];

/** The parts of src/controller/ that build on one another, from the bottom up. */
const controllerParts = ['caches', 'gateways', 'claims', 'exposure'];

const exceptions = {
  // The plugin's end of the agent's socket lives beside the agent's.
  cni: '(?!agent/socket/(client|protocol)$)',
  // These are in src/proxy/gateway/, not src/gateway/.
  proxy: '(?!gateway/(role|traffic-classes)$)',
};

function boundary(directory, allowed, part = '', partsAbove = []) {
  const forbidden = directories.filter((other) => other !== directory && !allowed.includes(other));
  const exception = exceptions[directory] ?? '';
  const patterns = [
    {
      regex: `^(\\.\\./)+${exception}(${forbidden.join('|')})/`,
      message: 'Imports point one way: see `layers`.',
    },
    ...partsAbove.map((above) => ({ regex: `^(\\.\\./)+${above}/`, message: 'See `controllerParts`.' })),
    ...(directory === 'kube' ? [] : [{ regex: '^@kubernetes/', message: 'Go through src/kube.' }]),
    ...(directory === 'cli' ? [] : [{ regex: '^commander$', message: 'Commands live in src/cli.' }]),
  ];
  return {
    files: [posix.join('src', directory, part, '**')],
    rules: { 'no-restricted-imports': ['error', { patterns }] },
  };
}

const wholeZod = {
  selector: 'ImportDeclaration[source.value="zod"] > ImportSpecifier[imported.name="z"]',
  message: "This bundles all of zod, which costs each daemon 8 MiB. Write `import * as z from 'zod'`.",
};

export default defineConfig(
  { ignores: ['dist/', 'coverage/'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.ts'], extends: [typescript.configs.recommended] },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
  {
    files: ['src/**/*.ts', 'build/**/*.ts', 'bench/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      complexity: ['error', 16],
      'max-depth': ['error', 4],
      'max-lines': ['error', 320],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/main.ts', 'src/linux/addon.ts', 'src/linux/clock.ts'],
    rules: { 'no-restricted-globals': ['error', { name: 'process', message: 'Take a Host from main.' }] },
  },
  {
    files: ['src/**/*.ts'],
    rules: { 'no-restricted-syntax': ['error', wholeZod] },
  },
  Object.entries(layers).map(([directory, allowed]) => boundary(directory, allowed)),
  // The command line shares src/diagnosis with the controller. Only the command that starts it imports it.
  boundary(
    'cli',
    directories.filter((directory) => directory !== 'controller'),
  ),
  {
    files: ['src/cli/**'],
    ignores: ['src/cli/controller.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        wholeZod,
        {
          selector: 'ImportExpression[source.value=/\\.\\.\\Wcontroller\\W/]',
          message: 'Go through src/diagnosis.',
        },
      ],
    },
  },
  controllerParts.map((part, at) =>
    boundary('controller', layers.controller, part, controllerParts.slice(at + 1)),
  ),
);
