/** What stands for `base` in the gateway's URL. Its host stays readable, since clients look in a URL for their provider's name. */
export function pathOf(base: string): string {
  const { host, pathname } = new URL(base)
  return `/to/${host.replace(/[[\]]/g, '')}${pathname.replace(/\/+$/, '')}`
}

/** Whether the gateway can stand in for `base`. A user or a query in it would be lost on the way. */
export function isPlain(base: string): boolean {
  const url = URL.canParse(base) ? new URL(base) : undefined
  return url !== undefined && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname
}
