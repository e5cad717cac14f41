package httpapi

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/template"
	"github.com/tidings/tidings/internal/webhook"
)

const (
	maxBulkWarnings = 100
	warningsHeader  = "Tidings-Warnings"
	// By default nginx refuses a reply whose headers pass 4 KiB together.
	maxWarningsHeaderBytes = 2 << 10
)

func wireWarnings(pattern *language.Pattern) (warnings []client.Warning) {
	if pattern == nil {
		return nil
	}
	for _, w := range pattern.Warnings {
		warnings = append(warnings, client.Warning{Message: w.Message, Line: w.Line, Column: w.Column, Excerpt: w.Excerpt})
	}
	return warnings
}

// warningsOf returns those of a filter that the broker has accepted.
func warningsOf(filter string) []client.Warning { return wireWarnings(parsedOrNil(filter)) }

// parsedOrNil gives nil for a filter that was accepted by the rules of an earlier level only.
func parsedOrNil(filter string) *language.Pattern {
	pattern, _ := language.Parse(filter)
	return pattern
}

// definitionWarnings returns all those of a new subscription. Its filter and its webhook may be nil.
func definitionWarnings(filter *language.Pattern, hook *subscription.Webhook) []client.Warning {
	if hook == nil {
		return wireWarnings(filter)
	}
	return slices.Concat(wireWarnings(filter), secretWarnings(hook.Secret), templateWarnings(filter, hook))
}

func secretWarnings(secret string) []client.Warning {
	if secret == "" || !webhook.IsShort(secret) {
		return nil
	}
	return []client.Warning{{Message: fmt.Sprintf(
		"consumer.secret is short, and could be guessed: its key should have at least %d bytes; `openssl rand -base64 32` makes a good one", webhook.ShortestKeyBytes)}}
}

func templateWarnings(filter *language.Pattern, hook *subscription.Webhook) (warnings []client.Warning) {
	if hook == nil || hook.Template == "" {
		return nil
	}
	if parsed, err := template.Parse(hook.Template); err == nil {
		for _, message := range parsed.Warnings(filter) {
			warnings = append(warnings, client.Warning{Message: "consumer." + message})
		}
	}
	return warnings
}

// watchHeaders returns where the change, once it is made, leaves a warning if its
// move to another origin has dropped headers that the request did not ask to remove.
func watchHeaders(change *broker.Change, request field) *[]client.Warning {
	warnings, edit := new([]client.Warning), change.Edit
	change.Edit = func(spec *subscription.Spec) error {
		var old subscription.Webhook
		if *warnings = nil; spec.Consumer.Webhook != nil {
			old = *spec.Consumer.Webhook
		}
		err := edit(spec)
		next := spec.Consumer.Webhook
		if err != nil || next == nil || next.Chained() || subscription.SameOrigin(old.URL, next.URL) {
			return err
		}
		// These are the headers that the same request would have left at the old origin.
		meant := subscription.Consumer{Webhook: &subscription.Webhook{URL: next.URL, Headers: old.Headers}}
		if mergeConsumer(request.member("consumer"), &meant) != nil || meant.Webhook == nil {
			return nil
		}
		dropped := meant.Webhook.Headers.Map()
		for name := range next.Headers.Map() {
			delete(dropped, name)
		}
		if len(dropped) > 0 {
			*warnings = []client.Warning{{Message: fmt.Sprintf(
				"consumer.url has another scheme, host or port, so these headers were dropped: %s; give their values again if it needs them",
				strings.Join(slices.Sorted(maps.Keys(dropped)), ", "))}}
		}
		return nil
	}
	return warnings
}

// bulkWarnings returns the first of them.
func bulkWarnings(patterns []*language.Pattern, definitions []subscription.Definition) (warnings []client.Warning) {
	for i := 0; i < len(patterns) && len(warnings) < maxBulkWarnings; i++ {
		for _, w := range definitionWarnings(patterns[i], definitions[i].Consumer.Webhook) {
			w.Record = i + 1
			warnings = append(warnings, w)
		}
	}
	return warnings[:min(len(warnings), maxBulkWarnings)]
}

// setWarningsHeader is for a watch, whose every line a client may take for a
// notification. If there is too much, it keeps the first warnings.
func setWarningsHeader(header http.Header, warnings []client.Warning) {
	if len(warnings) == 0 {
		return
	}
	text := asciiJSON(warnings)
	for len(text) > maxWarningsHeaderBytes && len(warnings) > 1 {
		warnings = warnings[:len(warnings)-1]
		text = asciiJSON(warnings)
	}
	if len(text) > maxWarningsHeaderBytes {
		const longestEscape = len(`\ud83d\ude00`)
		warnings[0].Excerpt, warnings[0].Message = "", prose.Shorten(warnings[0].Message, (maxWarningsHeaderBytes-100)/longestEscape)
		text = asciiJSON(warnings)
	}
	header.Set(warningsHeader, text)
}

// asciiJSON escapes all that a header cannot hold.
func asciiJSON(warnings []client.Warning) string {
	text, _ := marshal(warnings) // text and whole numbers cannot fail
	var escaped []byte
	for _, unit := range utf16.Encode(bytes.Runes(bytes.TrimSpace(text))) {
		if unit > '~' {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		} else {
			escaped = append(escaped, byte(unit))
		}
	}
	return string(escaped)
}
