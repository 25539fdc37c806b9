const THEME = 'gatehouse.theme'
const THEMES = ['auto', 'dark', 'light']

export function offerThemes(button: HTMLElement): void {
  let theme = THEMES.find((name) => name === localStorage.getItem(THEME)) ?? 'auto'
  const apply = () => {
    document.documentElement.dataset.theme = theme
    button.textContent = `Theme: ${theme}`
  }
  button.onclick = () => {
    theme = THEMES[THEMES.indexOf(theme) + 1] ?? 'auto'
    localStorage.setItem(THEME, theme)
    apply()
  }
  apply()
}
