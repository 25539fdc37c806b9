import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'

// Not as root: nginx would try to set its workers' groups, which is forbidden there, and log that as an emergency.
const AS_USER = ['--map-user=1000', '--map-group=1000', '--keep-caps']
const WITH_LOOPBACK = ['sh', '-c', 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', 'sh']
const UNSHARE = ['--net', ...AS_USER, ...WITH_LOOPBACK]

const ADVICE = `The suite calls Gateways on ports 80 and 443. This user may not listen on those, and \`unshare\` with \`ip\` could not
make a private network. Run it as root, or first run: sudo sysctl net.ipv4.ip_unprivileged_port_start=0`

export async function mayListenOnLowPorts(): Promise<boolean> {
  const server = createServer()
  try {
    await once(server.listen(1023, '127.0.0.1'), 'listening')
    server.close()
    return true
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'EACCES'
  }
}

/** Runs this command again in a network namespace, where any user may listen on any port. Returns its exit code. */
export function rerunInPrivateNetwork(): number {
  if (spawnSync('unshare', [...UNSHARE, 'true']).status !== 0) throw new Error(ADVICE)
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)]
  return spawnSync('unshare', [...UNSHARE, ...command], { stdio: 'inherit' }).status ?? 1
}
