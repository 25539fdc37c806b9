// Loaded into every test process: a connection to anything but loopback fails the test before it is made.
import { Socket } from 'node:net'
import { isLoopback } from '../../lib/support/loopback.ts'
import { goOffline } from '../../infra/sandbox/offline.ts'

goOffline()

const connect = Socket.prototype.connect
Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args
  const host = typeof first === 'object' ? first.host : second
  if (typeof host === 'string' && !first.path && !isLoopback(host)) {
    process.exitCode = 1
    throw new Error(`A test tried to connect to ${host}, which is not loopback`)
  }
  return connect.apply(this, args)
}
