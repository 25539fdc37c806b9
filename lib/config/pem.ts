/** Only the certificates of a PEM file, which may hold their private key too. */
export function certificatesIn(pem: string): string {
  const certificates = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)
  if (!certificates) throw new Error('expected a PEM certificate')
  return `${certificates.join('\n')}\n`
}
