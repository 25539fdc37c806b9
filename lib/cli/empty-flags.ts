import type { Command } from 'commander'

/** An unset shell variable leaves an empty value, which must not stand for the environment's, or for everything. */
export const refusingEmptyFlags = (program: Command): Command =>
  program.hook('preAction', (_, command) => {
    const empty = command.options.find((option) => command.getOptionValue(option.attributeName()) === '')
    if (empty) throw new Error(`${empty.long ?? empty.flags} is empty`)
  })
