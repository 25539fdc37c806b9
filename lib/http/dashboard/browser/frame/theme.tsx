import { useState } from 'preact/hooks'

const THEME = 'gatehouse.theme'
const THEMES = ['auto', 'dark', 'light']

const chosenTheme = (): string => THEMES.find((name) => name === localStorage.getItem(THEME)) ?? 'auto'

export function applyTheme(): void {
  document.documentElement.dataset.theme = chosenTheme()
}

export function ThemeButton() {
  const [theme, setTheme] = useState(chosenTheme)
  function next() {
    localStorage.setItem(THEME, THEMES[THEMES.indexOf(theme) + 1] ?? 'auto')
    applyTheme()
    setTheme(chosenTheme())
  }
  return (
    <button class="plain" onClick={next}>
      Theme: {theme}
    </button>
  )
}
