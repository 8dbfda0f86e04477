// The weights of two logistic models. `npm run bench:fit` fits them, and docs/benchmarks.md says on what.

/** Whether an edit will soon quote a line of a chunk. */
export const CHUNK_WEIGHTS = {
  bias: -5.24,
  isFile: 0.69,
  showsFiles: 0.32,
  isHead: 0.12,
  leavingLines: 0.43,
  viewLines: -0.06,
  age: -0.11,
  fileAge: -0.31,
  fileChanged: 0.12,
  editedNear: 0.42,
  sharesSaid: 0.41,
  sharesSeen: 0.02,
}

/** Whether a call will soon use a name. */
export const FACT_WEIGHTS = {
  bias: -2.15,
  used: 0.98,
  usedLately: 1.74,
  said: 0.09,
  shown: -0.57,
  age: -0.51,
  among: -0.56,
  isFileName: -0.26,
  isNumber: -1.23,
  length: -0.01,
}
