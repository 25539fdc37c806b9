/** The files of the dashboard. `npm run build` writes the module beside this declaration, from `browser/`. */
declare const assets: Record<'index.html' | 'app.js' | 'app.css' | 'icon.svg', string>
export default assets
