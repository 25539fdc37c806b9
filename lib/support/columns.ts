// What `kubectl get` prints for the kinds whose CRDs we write.

export const column = (name: string, jsonPath: string, type = 'string') => ({ name, type, jsonPath })

export const conditionColumn = (type: string) => column(type, `.status.conditions[?(@.type=="${type}")].status`)

export const AGE = column('Age', '.metadata.creationTimestamp', 'date')
