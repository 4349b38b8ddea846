const { default: Sequencer } = require('@jest/test-sequencer');

/** Small files that take long. With no timings yet jest starts the largest first, and these would end the run alone. */
const SLOW = /(proxy\/(services|kube-proxy|held)|packaging|hand-over|scale|lost-records)\.test\.ts$/;

/** It loads a module that can't be unloaded, and that would answer the other tests' raw packets. */
const LAST = /vm\/sctp\.test\.ts$/;

module.exports = class extends Sequencer {
  async sort(tests) {
    const sorted = await super.sort(tests);
    return sorted.toSorted(
      (a, b) => LAST.test(a.path) - LAST.test(b.path) || SLOW.test(b.path) - SLOW.test(a.path),
    );
  }
};
