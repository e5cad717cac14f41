package broker

import (
	"time"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/chain"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/ticket"
)

// MaxRequestBytes bounds the publications of one request, as JSON.
const MaxRequestBytes = 16 << 20

const (
	maxKeyBytes = 1024
	// maxOpaqueBytes bounds each text that a front end stores for itself.
	maxOpaqueBytes = 256 << 10
	maxErrorBytes  = 1024
	maxAttempts    = 1_000_000
	// maxUnevaluated bounds the changes that a lagging subscription has yet to reach.
	maxUnevaluated = 100_000

	defaultPull, maxPull = 100, 10_000
	maxPullBytes         = 16 << 20
	maxWaitingPulls      = 10_000
	maxWait              = 5 * time.Minute
	// A stored token may have so much of the waiting pulls that the others leave.
	tokenPullSixteenths = 15

	defaultLease, maxLease = 30 * time.Second, 24 * time.Hour
	defaultChangeWait      = 10 * time.Second

	maxWebhookBatch      = 10_000
	maxWebhookBatchBytes = 1 << 20

	maxWatches = 10_000
	// A new watch may not start in the past while this many are reading history.
	maxScanningWatches = 1000
)

// Limits names the bounds that a client can meet.
func Limits() map[string]int64 {
	return map[string]int64{
		"request_bytes":           MaxRequestBytes,
		"publication_bytes":       publication.MaxBytes,
		"publication_depth":       publication.MaxDepth,
		"filter_bytes":            language.MaxTextBytes,
		"filter_brace_depth":      language.MaxBraceDepth,
		"filter_predicates":       language.MaxPredicates,
		"filter_list_items":       language.MaxListItems,
		"filter_alternatives":     language.MaxAlternatives,
		"filter_count":            language.MaxCount,
		"name_bytes":              subscription.MaxNameBytes,
		"subscriptions":           state.MaxSubscriptions,
		"idempotency_keys":        dedupe.MaxKeys,
		"idempotency_key_bytes":   maxKeyBytes,
		"idempotency_key_seconds": int64(dedupe.KeyLifetime.Seconds()),
		"dead_letters":            state.MaxDeadLetters,
		"dead_letter_bytes":       state.MaxDeadLetterBytes,
		"pull_notifications":      maxPull,
		"pull_bytes":              maxPullBytes,
		"waiting_pulls":           maxWaitingPulls,
		"wait_seconds":            int64(maxWait.Seconds()),
		"lease_seconds":           int64(maxLease.Seconds()),
		"webhook_batch":           maxWebhookBatch,
		"watches":                 maxWatches,
		"scanning_watches":        maxScanningWatches,
		"latest_values":           maxLatestValues,
		"shared_latest_values":    maxSharedLatestValues,
		"ticket_seconds":          int64(ticket.MaxLifetime.Seconds()),
	}
}

// LimitsAt is Limits with those of the features that came by a level.
func LimitsAt(at level.Level) map[string]int64 {
	limits := Limits()
	if at >= level.Isolation {
		limits["producers"], limits["producer_id_bytes"] = dedupe.MaxProducers, maxKeyBytes
	}
	if at < level.Rules {
		limits["filter_predicates"] = language.FirstMaxPredicates
		return limits
	}
	limits["filter_terms"], limits["filter_variables"] = language.MaxTerms, language.MaxVariables
	limits["filter_expression_parts"], limits["filter_aggregates"] = language.MaxExpressionParts, language.MaxMeasures
	limits["attempts"], limits["answer_bytes"], limits["tests_per_second"] = attempt.Kept, attempt.MaxAnswerBytes, trialsPerSecond
	limits["replays"], limits["replays_per_subscription"] = state.MaxReplays, state.MaxReplaysEach
	limits["labels"], limits["labels_bytes"] = subscription.MaxLabels, subscription.MaxLabelsBytes
	limits["settled_ahead"] = state.MaxSettledAhead
	limits["description_bytes"], limits["chain_depth"] = subscription.MaxDescriptionBytes, chain.MaxDepth
	return limits
}
