import type { ControllerModule } from '../../contract/index.ts'
import type { Settings } from './settings.ts'

export function managedCertificates(_settings: Settings, _cloudflare?: object): ControllerModule {
  throw new Error('The certificates controller is not built yet')
}
