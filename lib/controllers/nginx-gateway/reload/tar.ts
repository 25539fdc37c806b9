const BLOCK = 512
const LONGEST_NAME = 100

const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, '0')

function header(name: string, size: number): Buffer {
  if (Buffer.byteLength(name) > LONGEST_NAME) throw new Error(`The file name ${name} is too long for an archive`)
  const block = Buffer.alloc(BLOCK)
  const fields = {
    name: [0, name],
    mode: [100, octal(0o600, 7)],
    user: [108, octal(0, 7)],
    group: [116, octal(0, 7)],
    size: [124, octal(size, 11)],
    time: [136, octal(0, 11)],
    checksum: [148, ' '.repeat(8)],
    type: [156, '0'],
    format: [257, 'ustar\u000000'],
  } as const
  for (const [offset, text] of Object.values(fields)) block.write(text, offset)
  const sum = block.reduce((total, byte) => total + byte, 0)
  block.write(`${octal(sum, 6)}\0`, fields.checksum[0])
  return block
}

/** A ustar archive of plain files. The same files give the same bytes. */
export function tar(files: [name: string, content: string][]): Buffer {
  const entries = files.flatMap(([name, text]) => {
    const content = Buffer.from(text)
    return [header(name, content.length), content, Buffer.alloc((BLOCK - (content.length % BLOCK)) % BLOCK)]
  })
  return Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)])
}
