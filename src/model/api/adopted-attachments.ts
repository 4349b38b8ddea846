/**
 * A ConfigMap in which the controller lists the attachments whose running pods all have a PodAddress, as each one's
 * UID and generation. Until then an agent can't tell from PodAddresses alone which addresses are free.
 */
import { SYSTEM_NAMESPACE } from './names';

export const ADOPTED_ATTACHMENTS = { namespace: SYSTEM_NAMESPACE, name: 'byway-adopted-attachments' };

/** After a change to an attachment, the time for ADDs that began with the old config to report their addresses. */
export const CONFIG_SETTLE_MS = 2000;
