// The shapes of the HTTP API, as far as the console reads them.

/**
 * JSON.parse may have rounded the numbers in `data`; see json.js.
 * @typedef {{position: number, time: string, data: Record<string, unknown>}} Publication
 */

/**
 * @typedef {object} Notification
 * @property {string} kind
 * @property {number} position
 * @property {string} time
 * @property {string} [match_time]
 * @property {Publication[]} [publications]
 * @property {string} [cursor]
 * @property {number} [seq]
 * @property {string} [reason]
 * @property {string} [error]
 * @property {number} [done]
 * @property {number} [total]
 * @property {Annotation} [annotation]
 * @property {PatternStatus} [pattern]
 */

/**
 * @typedef {object} Annotation
 * @property {string[]} [instants]
 * @property {number[]} [terms]
 * @property {string} [deadline]
 * @property {{name: string, time: string, doubtful?: boolean}[]} [times]
 */

/**
 * @typedef {object} PatternStatus
 * @property {number} holding
 * @property {number} waiting
 * @property {number} late
 * @property {number} unreadable
 * @property {number} future
 * @property {{by: string, late: string, idle?: string}} [clock]
 * @property {boolean} [absence]
 * @property {Series[]} [series]
 */

/** @typedef {{time: string, key?: string, value: number, threshold: number, holds: boolean}} Point */
/** @typedef {{comparison: string, value: string, threshold: string, points: Point[]}} Series */

/** @typedef {{inbox?: string, url?: string, secret?: string, publish?: boolean}} Consumer */

/**
 * @typedef {object} Policy
 * @property {{filter: string, consumer: string, policy: string}} continuity
 * @property {number} [max_attempts]
 * @property {string} [expires]
 * @property {string} [pause_after]
 * @property {string} [order_by]
 * @property {boolean} [ordered]
 */

/**
 * @typedef {object} Subscription
 * @property {string} name
 * @property {string} id
 * @property {string} filter
 * @property {string} [guard]
 * @property {string} [description]
 * @property {Record<string, string>} [labels]
 * @property {string} [set]
 * @property {string} [owner]
 * @property {string} [bound]
 * @property {string} [from]
 * @property {string | null} until
 * @property {Consumer} consumer
 * @property {Policy} policy
 * @property {string} created
 * @property {boolean} propagated
 * @property {number} version
 * @property {number} position
 * @property {string} state
 * @property {string} [pause_reason]
 * @property {number} acknowledged
 * @property {number} delivered
 * @property {number} backlog
 * @property {boolean} scanning
 * @property {number} in_doubt
 * @property {string} [last_error]
 * @property {string} [next_attempt]
 * @property {number} dead_letters
 * @property {number} dead_letters_dropped
 * @property {string} [failing_since]
 * @property {number} [replays]
 * @property {number} holding
 * @property {number} late
 * @property {number} unreadable
 * @property {number} future
 * @property {{consumer: Consumer, deadline: string}} [pending]
 */

/**
 * @typedef {object} Attempt
 * @property {string} time
 * @property {number} [seq]
 * @property {number} [last_seq]
 * @property {number} [status]
 * @property {string} duration
 * @property {string} [answer]
 * @property {boolean} [answer_withheld]
 * @property {string} [error]
 */

/** @typedef {{terms: string[], holding: number, total: number, partial: boolean, lag: number, keys: HeldKey[]}} Held */

/**
 * @typedef {object} HeldKey
 * @property {number} have
 * @property {number} need
 * @property {number[]} [next]
 * @property {string} [deadline]
 * @property {number} count
 * @property {number} [waiting]
 * @property {number[]} positions
 */

/**
 * @typedef {object} Link
 * @property {string} name
 * @property {string} [url]
 * @property {string} direction
 * @property {string} [send]
 * @property {string} [always]
 * @property {string} [site]
 * @property {string} state
 * @property {number} sent
 * @property {number} received
 * @property {number} lag
 * @property {number} interest
 * @property {string} [last_error]
 */

/** @typedef {{name: string, link: string, state: string}} LinkedSite */

/** @typedef {{message: string, line: number, column: number}} Warning */

/** @typedef {{text: string, holds: boolean, reason: string, suggestion?: string}} Verdict */
/** @typedef {{role: string, passes: boolean, first: number, count: number}} Term */

/**
 * @typedef {object} Explanation
 * @property {boolean} match
 * @property {Verdict[]} predicates
 * @property {Term[]} [terms]
 * @property {boolean} [left_out]
 * @property {Warning[]} [warnings]
 */

/** @typedef {{count: number, first: number, last: number, warnings?: {message: string}[]}} Published */

/**
 * A view is shown with the parameters of its address. The signal is aborted
 * when the user goes elsewhere.
 * @typedef {(parameters: URLSearchParams, signal: AbortSignal) => void} View
 */

export {};
