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

/** @typedef {{inbox?: string, url?: string, secret?: string}} Consumer */

/**
 * @typedef {object} Subscription
 * @property {string} name
 * @property {string} id
 * @property {string} filter
 * @property {string} [guard]
 * @property {string} [description]
 * @property {Record<string, string>} [labels]
 * @property {string} [set]
 * @property {Consumer} consumer
 * @property {number} version
 * @property {number} position
 * @property {string} state
 * @property {string} [pause_reason]
 * @property {number} acknowledged
 * @property {number} backlog
 * @property {boolean} scanning
 * @property {number} in_doubt
 * @property {string} [last_error]
 * @property {string} [next_attempt]
 * @property {number} dead_letters
 * @property {number} holding
 * @property {number} late
 * @property {number} unreadable
 * @property {number} future
 * @property {{deadline: string}} [pending]
 */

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
