import { Fragment } from 'preact'
import { useScene } from '../scene.ts'

/** Set by the build, from the controllers' resource types. */
declare const TYPE_LABELS: Record<string, string | undefined>

/** A long name wraps after a dot or a slash, and inside a word only if that is not enough. */
export const Name = ({ children }: { children: string }) => (
  <>
    {children.split(/(?<=[./])/).map((part, index) => (
      <Fragment key={index}>
        {part}
        <wbr />
      </Fragment>
    ))}
  </>
)

const Labelled = ({ label, name }: { label: string; name: string }) => (
  <span>
    <span class="quiet">{label}</span> <Name>{name}</Name>
  </span>
)

/** Takes `KIND/NAMESPACE/NAME`, or its parts. */
export function ObjectName({ of }: { of?: string | { kind: string; namespace?: string; name: string } | null }) {
  if (!of) return null
  const [kind = '', ...path] = typeof of === 'string' ? of.split('/') : [of.kind, of.namespace, of.name]
  return <Labelled label={kind} name={path.filter(Boolean).join('/')} />
}

/** A resource as a user would call it, and not by its driver. */
export function ResourceName({ type, name }: { type: string; name: string }) {
  // The record of a Kubernetes object is named GROUP/VERSION/KIND/RESOURCE/NAMESPACE/NAME.
  const [, , kind, , namespace, own] = name.split('/')
  if (type === 'object' && kind && own) return <ObjectName of={{ kind, namespace, name: own }} />
  return <Labelled label={TYPE_LABELS[type] || type} name={name} />
}

/** With one cluster on the screen it goes without saying. */
export const ClusterTag = ({ name }: { name: string }) =>
  useScene().isFleet && (
    <>
      {' '}
      <span class="tag">{name}</span>
    </>
  )
