// Every tuned number of the engine. docs/benchmarks.md says how the sizes were fitted, by replaying sessions.

/** The default sizes, in tokens. Options overrule them. */
export const DEFAULT_SIZES = {
  /** Every step pays for the whole request, so the larger a window is, the smaller the share that is worth filling. */
  threshold: (window: number) => Math.min(0.82 * window, 0.45 * window + 23_500),
  /** The recent tail: a few steps, since excerpts make better use of the room than a long tail does. */
  retain: (window: number, threshold: number) =>
    Math.min(Math.max(0.024 * window, Math.min(0.16 * window, 2500)), threshold / 2),
  /** How much of the `gap` between tail and threshold stays filled. A summary has a fixed price, so it must free a lot. */
  kept: (gap: number) => Math.max(0.38 * gap, 0.75 * gap - 16_500),
  /** Pruning alone costs no summary, so it may stop above the target. */
  pruneTarget: (target: number, threshold: number) => target + 0.3 * (threshold - target),
  ledger: (window: number) => Math.min(0.05 * window, Math.max(600, 0.008 * window), 2000),
  maxSummary: (window: number) => Math.min(0.1 * window, 8192),
}

/** Cache prices, as multiples of the price of plain input, and the requests within which a pass must pay for itself. */
export const DEFAULT_CACHE = { readPrice: 0.1, writePrice: 1.25, paybackRequests: 50 }

export const PLAN = {
  /** A pass over more than this, and more than the window, pauses for the event loop as it goes. */
  bulkTokens: 500_000,
  /** A pass that frees less than this share of the threshold would soon be followed by another. */
  minGain: 0.1,
  /** The newest step is shortened before the model has seen it only if it is above this share of the threshold. */
  giantStep: 0.3,
  /** The tail's largest share of the room under the target. The rest is reserved for the keep rules. */
  maxTail: 0.75,
  /** A provider that refuses a request which we count as fitting shows that our count is off. It shrinks to this share. */
  shareAfterOverflow: 0.7,
}

export const MEDIA = {
  /** The share of a limit on pictures, pages or bytes that stays in use once it is reached, so that rewrites are rare. */
  shareAfter: 2 / 3,
  /** Where media and text compete for room, each gives way only while it has more than this share. */
  claim: 0.5,
  /** Room for the markers that stand for what left one message. */
  markerTokens: 500,
}

export const REFUSALS = {
  /** A limit that was not stated is put at this share of what was refused, and lower if that is refused too. */
  shareOfRefused: { first: 0.9, again: 0.25 },
  /** The refusal of a smaller body is more likely a passing fault than a limit, so it is not remembered. */
  leastBytes: 2 ** 18,
  /** From this share of the threshold, a refusal that gives no reason is taken for an overflow. */
  nearThreshold: 0.75,
  /** Proxies and plans change, so what refusals have shown is forgotten after a day with none. */
  rememberedMs: 24 * 60 * 60 * 1000,
}

export const EMERGENCY_CUT = {
  /** The share of the room for messages that stays in use, so that the next step needs no other cut. */
  shareAfter: 0.7,
  /** Code points kept of each text: in the first round, and the fewest before all text goes. */
  mostKept: 262_144,
  leastKept: 100,
  /** The share of the kept text that comes from its start. The rest comes from its end. */
  headShare: 0.75,
  /** Media go too once texts are cut to fewer code points than this. */
  mediaBelow: 2048,
}

export const ROOM = {
  /** What is set aside for facts of the `room` under the target. The first of them are worth more than any excerpt. */
  facts: (room: number) => Math.max(0.18 * room, Math.min(0.3 * room, 2000)),
  /** The share of that room which the rules that are not firm get, however much the firm ones have kept. */
  leastSoftShare: 0.25,
}

export const KEEPING = {
  /** Code points kept of a result that stays only because another of its step does. */
  asideChars: 80,
  /** Code points kept of a result that came after a draft, and is no longer recent when that draft is used. */
  outputEnds: { head: 200, tail: 200 },
  /** With fewer tokens, the ends of a text tell no more than its line in the ledger. */
  leastCutTokens: 150,
  /** Each try at cutting a step to size keeps this share of what the try before kept. */
  cutStep: 0.9,
  cutTries: 12,
}

export const STANDING = {
  /** The default budget, as a share of the window, and the shares of it for skills: those in use, and earlier ones. */
  ratio: 0.3,
  skillShare: 0.4,
  earlierSkillShare: 0.06,
  /** The most of it that is left for the user's words. */
  wordsShare: 0.25,
}

export const LIVE_REQUEST = {
  /** The default budget, as a share of the window. */
  ratio: 0.2,
  /** A request of at most so many tokens may mean nothing without the reply before it. */
  shortTokens: 100,
  /** That reply stays if the ledger's quotation would not hold it, and it takes at most this share of the budget. */
  reply: { least: 50, mostShare: 0.15 },
}

export const OPEN_PLAN = {
  /** The default budget, as a share of the window. */
  ratio: 0.1,
}

export const EXCERPTS = {
  /** The default budget, as a share of the window. */
  ratio: 0.33,
  /** Each kept token is paid for at every step, so a chunk must have this chance of being needed for each of its own. */
  leastWorth: 3.5e-5,
  /** The lines of a chunk, and its most characters. */
  chunk: { least: 8, most: 16, chars: 1200 },
  /** A line of so many characters is telling, and so many of them in a row show that two views overlap. */
  tellingChars: 12,
  overlapLines: 3,
  /** What is going on is told from so many of the newest replies, the output of so many steps, and so much of each. */
  topicSteps: 12,
  topicOutputs: 4,
  topicChars: 4000,
  /** Ages are measured in units of so many events. A step is two or more. */
  recentEvents: 10,
  /** A file whose own calls cost more tokens than this is shown in the result of another file's call. */
  cheapHostTokens: 130,
  /** Estimates, for ranking: of a result that is set aside, of an excerpt's title, of the line before a run, and of text. */
  resultTokens: 30,
  titleTokens: 35,
  gapTokens: 4,
  bytesPerToken: 3.8,
}

export const FACTS = {
  /** A ledger carries on so many, of those with at least this chance of being used again. */
  maxEntries: 400,
  leastChance: 0.004,
  /** A fact is written if it has this chance of being used for each of its tokens. */
  leastWorth: 3e-4,
  /** Their largest share of the tokens that the checkpoint replaces. */
  maxShare: 0.15,
  /** A longer call carries content, and so shows its names more than it uses them. */
  shortCallChars: 1000,
  recentEvents: 10,
  /** Characters: quoted of a source, quoted around a name, and searched around it for credentials. */
  sourceChars: 40,
  aroundChars: { before: 24, after: 24, path: 100, wholeLine: 64 },
  searchChars: 400,
}

export const USER_WORDS = {
  /** The default budget, as a share of the window. */
  ratio: 0.1,
  /** A message of more tokens is mostly pasted material, and must not crowd out what was typed. */
  typedTokens: 500,
}

export const WORKING_SET = {
  /** The default budget, as a share of the window. */
  ratio: 0.33,
  /** Each kept token is paid for at every step, so past this share of the budget a view must score `minScore`. */
  assuredShare: 0.4,
  minScore: 0.5,
  /** An agent mostly goes back to files that it has changed, and to the very lines. A plain read weighs 1. */
  weights: { change: 12, readOfChangedFile: 3 },
  /** A view scores half once it and the last use of its file are this many events old. A step is two or more. */
  halfScoreAge: 50,
  /** Shorter lines, such as a closing brace, occur in every file, and so do not show that two views overlap. */
  minLineChars: 12,
}

export const LEDGER = {
  /** Its largest share of the tokens that the checkpoint replaces, and that of its assured lines. */
  maxShare: 0.25,
  maxAssuredShare: 0.5,
  /** Each of its lists keeps this many of the newest entries. */
  maxEntries: 200,
  maxReceipts: 2000,
  /** So many lines of each list come before any excerpt or fact. All open tasks and receipts of tools do. */
  assured: { instructions: 10, running: 20, commands: 4, files: 8, others: 2 },
  /** The most lines of a list of what is only routine, such as files read. */
  routineLines: 6,
  /** Code points quoted of each kind of text. */
  chars: {
    path: 200,
    error: 140,
    action: 120,
    argument: 60,
    task: 300,
    userMessage: 80,
    reply: 200,
    receipt: 240,
    answer: 240,
    shortAnswer: 120,
  },
  /** How far a failed result is read for the error's line, and a call for its arguments. */
  searchChars: 20_000,
}

export const SUMMARY = {
  /** The length asked for: a share of the cap, up to a most. The rest is room for reasoning, and for running over. */
  aimShare: 0.6,
  maxAimTokens: 2000,
  /** The cap of `summarizeMessages`, which knows no window. */
  standaloneCap: 4096,
  /** A summarizer that takes fewer tokens at a time would need more calls than the summary is worth. */
  minPartTokens: 200,
  /** How often the parts are halved after the summarizer's own request has overflowed. */
  maxOverflows: 4,
  /** The most requests, and replies, that an extractive summary quotes if a ledger stands beside it. */
  besideLedger: 4,
  /** Code points in one excerpt of an extractive summary, and in its quotation of the focus. */
  excerptChars: { least: 60, most: 400, focus: 80 },
}

export const CALLS = {
  /** The default of the option `maxCalls`, and the largest count that it takes. */
  defaultCap: { count: 60, perMs: 600_000 },
  maxCount: 1000,
  /** A call that no step waits for is given up after this long, or after `maxWaitMs` if that is longer. */
  longestMs: 600_000,
  /** How long the log gets to take a call's result. */
  resultWriteMs: 5000,
  /** How many replies must pass before a summary is tried again, after so many failures in a row. */
  backOff: (failures: number) => Math.min(2 ** (failures + 1), 32),
}

export const DRAFT = {
  /** A context that has served this many steps is taken to last, whatever others have thrown away. */
  lastingSteps: 100,
  /** A draft begins about this many replies before the threshold is reached, or before the request would not fit. */
  repliesAhead: { threshold: 1.5, budget: 7 },
  /** The bounds of that lead, as shares of the threshold. */
  lead: { least: 0.02, most: 0.25 },
  /** What a few large results in a row can add, or this share of a small budget. A draft begins while that still fits. */
  burst: { tokens: 10_000, share: 0.18 },
  /** A draft is not written again while the steps that came after it hold at most this share of the target. */
  freshShare: 0.5,
}
