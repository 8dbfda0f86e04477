// The weights of two logistic models. `npm run bench:fit` fits them, and docs/benchmarks.md says on what.

/** Whether an edit will soon quote a line of a chunk. */
export const CHUNK_WEIGHTS = {
  bias: -7.14,
  isFile: 0.52,
  showsFiles: 0.97,
  written: 0.8,
  wasKept: -0.46,
  justSeen: -0.31,
  fileAge: -0.3,
  onTopic: 0.42,
  leavingLines: 0.47,
}

/** Whether a call will soon use a name. */
export const FACT_WEIGHTS = {
  bias: -2.51,
  used: 0.99,
  usedLately: 1.24,
  shown: -0.61,
  age: -0.72,
  among: -0.57,
  justSeen: -1.1,
  hasDigit: -0.48,
  isNumber: -0.87,
}
