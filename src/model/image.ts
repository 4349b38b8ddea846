/**
 * Whoever serves this name gets root on every node that pulls it. Nobody can register a name under `.invalid` or
 * get a public certificate for one. A bare name would be Docker Hub's, and `localhost` is asked without TLS.
 */
export const IMAGE_REPOSITORY = 'byway.invalid/byway';
