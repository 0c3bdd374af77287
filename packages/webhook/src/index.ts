export { followCertificate, type CertificateFiles, type FollowedCertificate } from './certificates/follow.js';
export { issueAuthority, issueServing } from './certificates/issue.js';
export { assertKeyPair, type KeyPair } from './certificates/key-pair.js';
