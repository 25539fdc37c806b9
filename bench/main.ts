// Runs every row beside its baseline, and prints the rows for docs/reference/performance.md. Name groups to run only those.
import { cpus } from 'node:os'
import { goOffline } from '../infra/sandbox/offline.ts'
import { check } from './check.ts'
import { gatewayEdits, gatewayNeighbours } from './gateway/edits.ts'
import { gatewayRender } from './gateway/render.ts'
import { gatewayRequests } from './gateway/requests.ts'
import { burst, latency } from './publishing.ts'
import { formatted, type Row } from './row.ts'
import { scale } from './scale.ts'
import { serverless } from './serverless/index.ts'
import { crowd, trouble } from './stress.ts'
import { auditBatch, coldStart } from './webhook.ts'

const GROUPS: Record<string, () => Promise<Row[]>> = {
  latency,
  serverless,
  burst,
  auditBatch,
  coldStart,
  scale,
  crowd,
  trouble,
  gatewayRender,
  gatewayRequests,
  gatewayEdits,
  gatewayNeighbours,
  check,
}

goOffline()
const asked = process.argv.slice(2)
const unknown = asked.find((name) => !(name in GROUPS))
if (unknown) throw new Error(`There is no benchmark "${unknown}". There are: ${Object.keys(GROUPS).join(', ')}`)

console.log(`${cpus().length} × ${cpus()[0]?.model ?? ''}, Node ${process.version}\n`)
console.log('| Work | Gatehouse | Baseline | Ratio | Target |\n|---|---|---|---|---|')
for (const [name, run] of Object.entries(GROUPS)) {
  if (asked.length === 0 || asked.includes(name)) for (const row of await run()) console.log(formatted(row))
}
