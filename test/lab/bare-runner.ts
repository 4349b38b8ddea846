import type { Test, TestRunnerOptions, TestWatcher } from 'jest-runner';
import { buildImage } from '../../build/container-image';
import ClusterRunner from './runner';

/** Gives its files the image, and a cluster that Byway has never been on. */
export default class BareClusterRunner extends ClusterRunner {
  protected override async install(): Promise<void> {}

  override async runTests(tests: Test[], watcher: TestWatcher, options: TestRunnerOptions): Promise<void> {
    await buildImage();
    await super.runTests(tests, watcher, options);
  }
}
