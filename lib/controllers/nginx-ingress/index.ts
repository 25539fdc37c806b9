import type { ControllerModule } from '../../contract/index.ts'
import type { Settings } from './settings.ts'

export function nginxIngress(_settings: Settings): ControllerModule {
  throw new Error('The nginxIngress controller is not built yet')
}
