// Plain JavaScript, for bootstrap.js.

/** The executable embeds its Node, and older ones can't trust an intermediate certificate authority. */
exports.isSupportedNode = (version) => {
  const [major, minor] = version.slice(1).split('.').map(Number);
  return major > 22 || (major === 22 && minor >= 9) || (major === 20 && minor >= 18);
};
