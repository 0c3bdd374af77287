export { followCertificate, type CertificateFiles, type FollowedCertificate } from './follow.js';
export { issueAuthority, issueClient, issueServing } from './issue.js';
export { assertKeyPair, type KeyPair } from './key-pair.js';
export { listen, trackSockets } from './listen.js';
export { findConventionalCertificate } from './conventional-certificate.js';
