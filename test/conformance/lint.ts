// gofmt and go vet. They are not part of `npm run lint`, which needs no Go.
import { goTool } from './go.ts'

const unformatted = await goTool('gofmt', '-d', '.')
if (unformatted) throw new Error(`gofmt would change this:\n${unformatted}`)
await goTool('go', 'vet')
