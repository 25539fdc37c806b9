import { useLayoutEffect, useRef } from 'preact/hooks'
import { token } from '../api.ts'

export function SignIn({ problem, onToken }: { problem: string; onToken: () => void }) {
  const field = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => {
    document.title = 'Gatehouse'
    field.current?.focus()
  }, [])
  function submit(event: Event) {
    event.preventDefault()
    token.set(field.current?.value.trim() ?? '')
    onToken()
  }
  return (
    <main>
      <form id="sign-in" onSubmit={submit}>
        <h1 class="brand">
          <img src="icon.svg" alt="" />
          Gatehouse
        </h1>
        <label for="token">Admin token</label>
        <input
          ref={field}
          id="token"
          type="password"
          autocomplete="current-password"
          required
          aria-describedby="token-problem"
        />
        <p id="token-problem" class="error" role="alert">
          {problem}
        </p>
        <button class="primary">Sign in</button>
        <p class="quiet">
          The <code>adminToken</code> or <code>readOnlyToken</code> of the configuration. It is kept for this tab only.
        </p>
      </form>
    </main>
  )
}
