import type { ControllerModule } from '../../contract/index.ts'
import type { Settings } from './settings.ts'

export function ngrok(_settings: Settings): ControllerModule {
  throw new Error('The ngrok controller is not built yet')
}
