import { protectedIngresses } from './access.js'
import { acm, acme, google } from './certificates.js'
import { cloudflare } from './cloudflare.js'
import { dns } from './dns.js'
import { gateway } from './gateway.js'
import { nginxIngress } from './nginx-ingress.js'
import { ngrok, ngrokIngresses } from './ngrok.js'

export const CONTROLLERS = [
  cloudflare,
  protectedIngresses,
  google,
  acm,
  acme,
  ngrok,
  ngrokIngresses,
  gateway,
  dns,
  nginxIngress,
]
