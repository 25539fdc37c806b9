import type { ControllerModule } from '../../contract/index.ts'
import type { Settings } from './settings.ts'

export function nginxGateway(_settings: Settings): ControllerModule {
  throw new Error('The nginxGateway controller is not built yet')
}
