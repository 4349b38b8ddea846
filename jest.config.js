const { existsSync } = require('node:fs');

// Its tests unload modules, so they run nowhere else.
const isVirtualMachine = existsSync('/run/vm/main.sh');

const common = {
  // Listing node_modules through a shared directory takes minutes.
  ...(isVirtualMachine && { roots: ['<rootDir>/test'] }),
  transform: {
    '\\.[jt]s$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }],
  },
  // These ship as ES modules only.
  transformIgnorePatterns: ['/node_modules/(?!(@kubernetes/client-node|openid-client|oauth4webapi|jose)/)'],
};

function project(name, options = {}) {
  return { ...common, displayName: name, testMatch: [`<rootDir>/test/${name}/**/*.test.ts`], ...options };
}

module.exports = {
  testTimeout: 120_000 * Number(process.env.BYWAY_SLOWDOWN ?? 1),
  // Most files wait for a daemon or a timer for much of their time, so two would leave two cores idle.
  maxWorkers: 3,
  testSequencer: '<rootDir>/test/support/sequencer.js',
  projects: [
    project('unit'), // No root, no set-up.
    project('kernel'), // Root: bare network namespaces and real CNI plugins.
    project('api'), // A real control plane without nodes.
    project('lab'), // The test cluster's own start and end.
    project('e2e', { runner: '<rootDir>/test/lab/runner.ts' }), // The two-node test cluster.
    project('install', { runner: '<rootDir>/test/lab/bare-runner.ts' }), // That cluster without Byway.
    ...(isVirtualMachine ? [project('vm')] : []), // Debian's kernel, through `npm run test:vm`.
  ],
};
