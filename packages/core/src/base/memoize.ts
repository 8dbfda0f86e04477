/**
 * Remembers what `compute` gave for each object, for as long as that object lives. The object's identity is the key,
 * so a result is remembered only if `isImmutable` says that the object will not change.
 */
export function memoize<Subject extends object, Result>(
  compute: (subject: Subject) => Result,
  isImmutable: (subject: Subject) => boolean = () => true,
): (subject: Subject) => Result {
  const results = new WeakMap<Subject, Result>()
  return (subject) => {
    const known = results.get(subject)
    if (known !== undefined) return known
    const result = compute(subject)
    if (isImmutable(subject)) results.set(subject, result)
    return result
  }
}
