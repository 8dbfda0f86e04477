/** The features of something that might be kept, or the weight of each. */
export type Features<Name extends string> = Readonly<Record<Name, number>>

/** A logistic model: the chance that what has these features is needed again. */
export function chanceOf<Name extends string>(features: Features<Name>, weights: Features<Name | 'bias'>): number {
  let sum = weights.bias
  for (const name in features) sum += features[name] * weights[name]
  return 1 / (1 + Math.exp(-sum))
}
