/** Approves whatever is held, as an operator would. */
export async function approve(world) {
  const { hash } = (await world.admin('GET', '/admin/api/approve?cluster=test')).json()
  await world.admin('POST', '/admin/api/approve', { cluster: 'test', hash })
  await world.settle()
}
