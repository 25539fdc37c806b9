import { isGatewayPod, startGatewayPod } from '../../gateway/pod.ts'
import type { Image } from './image.ts'

/** A Gateway's pod, with real nginx. Its log has each configuration that it loads, and at the end nginx's own. */
export const gateway: Image = {
  runs: isGatewayPod,
  async start({ log, ...pod }) {
    const beforeLoad = (config: string) => Promise.resolve(log(`Loading nginx.conf:\n${config}`))
    const nginx = await startGatewayPod({ ...pod, realPorts: true, beforeLoad })
    // nginx's log is removed with its other files, so it has to be read before either kind of end.
    let isLogged = false
    const afterLogging = (end: () => Promise<void>) => () => {
      if (!isLogged) log(nginx.log())
      isLogged = true
      return end()
    }
    return { drain: afterLogging(() => nginx.drain()), stop: afterLogging(() => nginx.stop()) }
  },
}
