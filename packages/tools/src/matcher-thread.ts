// The thread in which a pattern is matched against a long text. It answers each question with an offset.
import { parentPort, workerData } from 'node:worker_threads'
import { matcherOf } from './matcher.js'

export interface Question {
  /** Undefined if it is the text of the last question. */
  readonly text: string | undefined
  readonly from: number
}

matcherOf(workerData.pattern, workerData.syntax).then(({ find }) => {
  let last = ''
  parentPort?.on('message', ({ text = last, from }: Question) => {
    last = text
    parentPort?.postMessage(find(text, from))
  })
})
