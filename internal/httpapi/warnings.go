package httpapi

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf16"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/subscription"
)

const (
	maxBulkWarnings = 100
	warningsHeader  = "Tidings-Warnings"
	// By default nginx refuses a reply whose headers pass 4 KiB together.
	maxWarningsHeaderBytes = 2 << 10
)

func wireWarnings(pattern *language.Pattern) (warnings []client.Warning) {
	for _, w := range pattern.Warnings {
		warnings = append(warnings, client.Warning{Message: w.Message, Line: w.Line, Column: w.Column, Excerpt: w.Excerpt})
	}
	return warnings
}

// warningsOf returns those of a filter that the broker has accepted.
func warningsOf(filter string) []client.Warning {
	pattern, err := language.Parse(filter)
	if err != nil {
		return nil // it was accepted by the rules of an earlier level
	}
	return wireWarnings(pattern)
}

// bulkWarnings returns the first of them.
func bulkWarnings(definitions []subscription.Definition) (warnings []client.Warning) {
	for i := 0; i < len(definitions) && len(warnings) < maxBulkWarnings; i++ {
		if filter := definitions[i].Filter.Text; mayWarn(filter) {
			for _, w := range warningsOf(filter) {
				w.Record = i + 1
				warnings = append(warnings, w)
			}
		}
	}
	return warnings[:min(len(warnings), maxBulkWarnings)]
}

// mayWarn spares most filters of a bulk request a second parse. It looks for
// the marks that warnings are about, so a new kind of warning needs its mark here.
func mayWarn(filter string) bool {
	for i := range len(filter) {
		switch c := filter[i]; {
		case c == '&' || c == '%' || c == '*',
			c == '|' && !strings.HasPrefix(filter[i:], "||") && !strings.HasSuffix(filter[:i], "|"),
			c == '(' && startsQuoted(filter[i+1:]),
			c == '(' && i > 0 && isWordByte(filter[i-1]),
			c == '$' && !isWholeOperand(filter, i),
			c|0x20 == 'b' && isBy(filter, i):
			return true
		}
	}
	return false
}

func startsQuoted(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "'") || strings.HasPrefix(text, `"`)
}

// isBy reports whether the word "by" may start at an offset.
func isBy(filter string, at int) bool {
	return at+2 < len(filter) && filter[at+1]|0x20 == 'y' && !isWordByte(filter[at+2])
}

// isWholeOperand reports whether the variable at an offset stands alone between "," and "]".
func isWholeOperand(filter string, at int) bool {
	end := at + 1
	for end < len(filter) && isWordByte(filter[end]) {
		end++
	}
	return strings.HasSuffix(strings.TrimRight(filter[:at], " "), ",") && strings.HasPrefix(filter[end:], "]")
}

func isWordByte(c byte) bool {
	return c == '_' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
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
