// How much of the soak this run takes on.

/** `SOAK_SHARE=2/8` is the second of eight runs that make up the whole soak between them. */
const [SHARE, SHARES] = (process.env.SOAK_SHARE ?? '1/1').split('/').map(Number)
if (![SHARE, SHARES].every(Number.isInteger) || SHARE < 1 || SHARE > SHARES)
  throw new Error('SOAK_SHARE: expected a share such as 2/8')

/** Whether this run fails a scenario at the call with this index. */
export const isOurCall = (at) => at % SHARES === SHARE - 1

/** This run's part of the random histories. Shares that are given one seed still play different ones. */
export const ourHistories = {
  numRuns: Math.ceil(Number(process.env.SOAK_RUNS ?? 1) / SHARES),
  seed: Number(process.env.SOAK_SEED ?? 20) + SHARE - 1,
}
