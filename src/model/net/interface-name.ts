/** What every runtime calls the primary interface. */
export const PRIMARY = 'eth0';

export const INTERFACE_NAME_RULE = '1 to 15 printable ASCII characters without "/", ":", "%" or spaces';

/** What the kernel takes as a link's name, less `%`, which it would expand. Safe as a file name. */
export function isInterfaceName(text: string): boolean {
  return /^[!-~]{1,15}$/.test(text) && !/[/:%]/.test(text) && text !== '.' && text !== '..';
}
