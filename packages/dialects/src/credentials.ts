/** The fields in which a request carries a secret: for an MCP server, a container's network, or a gateway's upstream. */
const SECRETS = [
  /^authorization(?:[_-]?token)?$/i,
  /^(?:x-)?api[_-]?key$/i,
  /^(?:access|auth|bearer|refresh|session)[_-]?token$/i,
  /^(?:client|domain)[_-]?secrets?$/i,
  /^(?:aws_?)?secret_?access_?key$|^(?:vertex_?)?credentials$|^byok$/i,
]
/** HTTP headers. A list under this name is something else, such as the head of a table. */
const HEADERS = /^(?:extra|default|http)?_?headers$/i
const ANY_SECRET = new RegExp(SECRETS.map(({ source }) => source).join('|'), 'i')

export function isCredential(key: string, value: unknown): boolean {
  return ANY_SECRET.test(key) || (HEADERS.test(key) && typeof value === 'object' && !Array.isArray(value))
}

/** Whether the field is the address of an MCP server, whose user name, password and query may hold a key. */
export function isServerAddress(key: string, holder: Record<string, unknown>): boolean {
  return key === 'server_url' || key === 'serverUrl' || (key === 'url' && holder.type === 'url' && 'name' in holder)
}
