export interface Example {
  readonly features: Readonly<Record<string, number>>
  /** From 0 to 1. */
  readonly label: number
}

const ROUNDS = 12
/** Holds a weight, but for the bias, near 0 unless the examples speak for it. */
const RIDGE = 3

function dot(a: Float64Array, b: Float64Array): number {
  return a.reduce((sum, value, i) => sum + value * (b[i] ?? 0), 0)
}

function addTo(sum: Float64Array, vector: Float64Array, factor: number): void {
  for (let i = 0; i < sum.length; i++) sum[i] = (sum[i] ?? 0) + factor * (vector[i] ?? 0)
}

/** The `x` for which `matrix * x = vector`, by Gauss-Seidel, which converges since the matrix is positive definite. */
function solve(matrix: readonly Float64Array[], vector: Float64Array): Float64Array {
  const x = new Float64Array(vector.length)
  for (let sweep = 0; sweep < 5000; sweep++)
    for (const [i, row] of matrix.entries()) x[i] = (x[i] ?? 0) + ((vector[i] ?? 0) - dot(row, x)) / (row[i] ?? 1)
  return x
}

/** The weights of a logistic regression, by Newton's method. */
export function fitLogistic(examples: readonly Example[]): Record<string, number> {
  const names = ['bias', ...Object.keys(examples[0]?.features ?? {})]
  const rows = examples.map(({ features, label }) => ({
    x: Float64Array.from(names, (name) => features[name] ?? 1),
    label,
  }))
  const weights = new Float64Array(names.length)
  for (let round = 0; round < ROUNDS; round++) {
    const gradient = weights.map((weight, i) => (i === 0 ? 0 : -RIDGE * weight))
    const hessian = names.map((_, i) => Float64Array.from(names, (_name, j) => (i === j && i > 0 ? RIDGE : 0)))
    for (const { x, label } of rows) {
      const chance = 1 / (1 + Math.exp(-dot(x, weights)))
      addTo(gradient, x, label - chance)
      for (const [i, row] of hessian.entries()) addTo(row, x, chance * (1 - chance) * (x[i] ?? 0))
    }
    addTo(weights, solve(hessian, gradient), 1)
  }
  return Object.fromEntries(names.map((name, i) => [name, Number(weights[i]?.toFixed(2))]))
}
