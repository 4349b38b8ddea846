const { default: Sequencer } = require('@jest/test-sequencer');

/** Small files that take long. With no timings yet jest starts the largest first, and these would end the run alone. */
const SLOW = /(proxy\/(services|kube-proxy|held)|packaging|hand-over|scale|lost-records)\.test\.ts$/;

module.exports = class extends Sequencer {
  async sort(tests) {
    const sorted = await super.sort(tests);
    return sorted.toSorted((a, b) => SLOW.test(b.path) - SLOW.test(a.path));
  }
};
