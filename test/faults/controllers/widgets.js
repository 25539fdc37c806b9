import { CONFIG_MAP } from '../../../lib/kube/kinds.ts'
import { widget, widgetWorld } from '../../engine/widgets.js'

/** The engine's test controller, with resources that are replaced, soft-deleted and shared. */
export const widgets = {
  name: 'widgets',
  start: widgetWorld,
  objects: {
    Widget: {
      kind: CONFIG_MAP,
      variants: { colour: ['red', 'blue'], valid: [true, true, false] },
      manifest: ({ name, colour, valid }) =>
        widget(name, { colour, size: valid ? '1' : 'unknown', removal: 'soft', sharing: 'shared', mounted: 'yes' }),
    },
  },
  expected: ({ Widget }) => [...new Set(Widget.flatMap(({ name, colour }) => [colour, `${name}-mount`]))].sort(),
  actual: ({ cloud }) => cloud.names(),
  serving: ({ cloud }) => cloud.names(),
}
