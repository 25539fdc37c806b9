/**
 * Those of a cluster's controllers that work can be expected of. If any runs here, the others have lost their
 * sections; if none does, another process runs them all.
 */
export function inCharge<Controller extends { runsHere: boolean }>(controllers: Controller[]): Controller[] {
  const here = controllers.filter(({ runsHere }) => runsHere)
  return here.length > 0 ? here : controllers
}
