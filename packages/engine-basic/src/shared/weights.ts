// The weights of two logistic models. `npm run bench:fit` fits them, and docs/benchmarks.md says on what.

/** Whether an edit will soon quote a line of a chunk. */
export const CHUNK_WEIGHTS = {
  bias: -4.96,
  isFile: 0.63,
  showsFiles: 0.51,
  isHead: -0.37,
  leavingLines: 0.52,
  viewLines: -0.07,
  age: -0.44,
  fileAge: -0.22,
  fileChanged: 0.22,
  editedNear: 0.44,
  justSeen: -1.31,
  sharesSaid: 0.31,
}

/** Whether a call will soon use a name. */
export const FACT_WEIGHTS = {
  bias: -2.48,
  used: 0.98,
  usedLately: 1.91,
  said: 0.12,
  shown: -0.52,
  age: -0.51,
  among: -0.52,
  isFileName: -0.09,
  isNumber: -1.43,
  length: 0.04,
}
