import type { Test, TestRunnerOptions, TestWatcher } from 'jest-runner';
import { buildImage } from '../../build/container-image';
import ClusterRunner from './runner';

/** Gives each of its files the image, and a new cluster that Byway has never been on. */
export default class BareClusterRunner extends ClusterRunner {
  protected override async install(): Promise<void> {}

  override async runTests(tests: Test[], watcher: TestWatcher, options: TestRunnerOptions): Promise<void> {
    await buildImage();
    for (const test of tests) await super.runTests([test], watcher, options);
  }
}
