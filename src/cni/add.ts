import { unknownKeysIn } from '../model/npwg/plugin-entry';
import { describeProblem } from '../model/problem';
import type { JsonObject } from '../model/typed-json';
import type { PluginCall } from './call';
import { argsOf, containerInterfaceOf, required } from './environment';

/** Most pods ask for no network. They get their answer here, with no file, socket or addon touched. */
export async function add(call: PluginCall): Promise<JsonObject> {
  const { env, config, cniVersion } = call;
  for (const problem of unknownKeysIn(call.raw)) call.warn(describeProblem(problem));
  const pod = { ...containerInterfaceOf(env), netnsPath: required(env, 'CNI_NETNS'), args: argsOf(env) };
  const prevResult = config.prevResult ?? { cniVersion };
  // Multus may have given it `defaultNetworks`.
  if (config.attach && config.networksAnnotation === '') return prevResult;
  const { addNetworks } = await import('./add-networks');
  return addNetworks({ ...call, ...pod, prevResult });
}
