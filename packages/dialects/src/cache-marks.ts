/** The keys by which providers and SDKs say "cache up to here". Hosts move them at every call, and no model reads them. */
const CACHE_MARKS = new Set(['cache_control', 'cacheControl', 'cachePoint', 'prompt_cache_breakpoint'])

export function isCacheMark(key: string): boolean {
  return CACHE_MARKS.has(key)
}
