import { QueryClientProvider } from '@tanstack/preact-query'
import { render } from 'preact'
import { useState } from 'preact/hooks'
import { token } from './api.ts'
import { Shell } from './frame/shell.tsx'
import { SignIn } from './frame/sign-in.tsx'
import { applyTheme } from './frame/theme.tsx'
import { takeHandedToken, useArrival } from './place.ts'
import { createClient } from './reading.ts'

/** One signing in. All that was read goes with it. */
function Session({ onEnd }: { onEnd: (problem: string) => void }) {
  const [client] = useState(() => createClient(() => onEnd(token.get() ? 'That token was refused.' : '')))
  return (
    <QueryClientProvider client={client}>
      <Shell onSignOut={() => onEnd('')} />
    </QueryClientProvider>
  )
}

/** It tries without a token first, since a proxy in between may sign the calls. */
function App() {
  const [attempt, setAttempt] = useState(0)
  const [ended, setEnded] = useState<{ problem: string }>()
  function begin() {
    setEnded(undefined)
    setAttempt(attempt + 1)
  }
  function end(problem: string) {
    token.forget()
    setEnded((earlier) => earlier ?? { problem })
  }
  useArrival(() => takeHandedToken() && begin())
  return ended ? <SignIn problem={ended.problem} onToken={begin} /> : <Session key={attempt} onEnd={end} />
}

takeHandedToken()
applyTheme()
render(<App />, document.getElementById('app') ?? document.body)
