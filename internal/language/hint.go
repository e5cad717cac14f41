package language

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// This file guesses what was meant by text in the style of SQL, Sigma or Splunk.

// maxHintBytes bounds the user's text that a hint repeats.
const maxHintBytes = 200

func quoteBriefly(text string) string { return publication.Quote(prose.Shorten(text, maxHintBytes)) }

// untilBracket returns the text up to the next "]" outside quotes, or "" if that is far off.
func (s *scanner) untilBracket() string {
	rest := s.source[s.next():]
	rest = rest[:min(len(rest), maxHintBytes)]
	for i := 0; i >= 0 && i < len(rest); {
		switch {
		case rest[i] == ']':
			return rest[:i]
		case isQuote(rest[i]):
			_, i = publication.ReadQuoted(rest, i)
		default:
			i++
		}
	}
	return ""
}

// writtenOperand returns the operand after the operator just read, or an example.
func (p *parser) writtenOperand() string {
	if ahead := p.scanner; ahead.accept(",") && ahead.untilBracket() != "" {
		return strings.TrimSpace(ahead.untilBracket())
	}
	return "'text'"
}

// bareNot refuses a "not", at an offset, that no brace follows.
func (p *parser) bareNot(at int) error {
	predicate := "[name, eq, value"
	if p.peek() == '[' {
		predicate = cmp.Or(p.untilBracket(), predicate)
	}
	return p.errorAt(at, `"not" needs braces here: not {%s]} also holds if the attribute is missing, unlike a "not" before the operator`, predicate)
}

// misplacedJoiner returns nil, unless a word such as "and" comes next.
func (p *parser) misplacedJoiner() error {
	switch strings.ToLower(p.peekWord()) {
	case "and":
		return p.errorAt(p.at, `predicates side by side must all hold, so leave "and" out; to join different publications, write "&&" or "->"`)
	case "or":
		return p.errorAt(p.at, `"or" is written "||"; to limit it to some predicates, put them in braces: [a, eq, 1]{[b, eq, 1] || [c, eq, 1]}`)
	case "then", "followed":
		return p.errorAt(p.at, `one publication after another is written with an arrow: [a, eq, 1] -> [b, eq, 1]`)
	}
	return nil
}

const (
	windowAdvice = "a window is written within 5m"
	countAdvice  = "to count for each value, write [user, eq, $U] having count() > 100 per $U within 1h"
	quietAdvice  = "to drop repeats, write quiet 10m"
)

var foreignOptions = map[string]string{
	"where": "further predicates go side by side, and a condition on several publications follows \"having\": " + havingExample(ExprSum, "bytes"),
	"over":  windowAdvice, "window": windowAdvice, "span": windowAdvice, "maxspan": windowAdvice, "timespan": windowAdvice,
	"timeframe": windowAdvice, "in": windowAdvice, "for": windowAdvice,
	"group": countAdvice, "stats": countAdvice, "partition": countAdvice,
	"throttle": quietAdvice, "dedup": quietAdvice, "suppress": quietAdvice,
	"order": "to follow a time in the publications, write by ts",
}

var infixComparison = regexp.MustCompile(`^([\pL_@][\pL\d_.@-]*)(?:\s*(==|!=|<>|<=|>=|[=<>:])\s*|\|(\w+):\s*|\s+([\w-]+)\s+)('[^']*'|"[^"]*"|[^\s,\]'"]+)`)

// translateComparison turns the start of text such as status=500, or
// Image|endswith: .exe, into a predicate. It returns "" for other text.
func translateComparison(text string) string {
	parts := infixComparison.FindStringSubmatch(prose.ShortenBytes(text, maxHintBytes))
	if parts == nil {
		return ""
	}
	op, operand := strings.ToLower(parts[2]+parts[3]+parts[4]), parts[5]
	if op = cmp.Or(foreignOperators[op], op); op == ":" || op == "=" || op == "==" {
		if op = "eq"; strings.Contains(operand, "*") {
			op = "like"
		}
	}
	if op == "like" {
		operand = strings.ReplaceAll(operand, "%", "*")
	}
	if !isOperator(op) || op == "in" || op == "has" {
		return ""
	}
	return fmt.Sprintf("[%s, %s, %s]", parts[1], op, operand)
}

func (p *parser) atForeignComparison() bool { return translateComparison(p.source[p.next():]) != "" }

func (p *parser) foreignComparison() error {
	return p.errorAt(p.at, "expected a filter, which is predicates in brackets, side by side; write %s", translateComparison(p.source[p.at:]))
}

// foreignReadings has keys in lower case, without "-", "_" or spaces.
var foreignReadings = map[string]string{
	"upper": "lower", "toupper": "lower", "tolower": "lower", "lowercase": "lower", "lcase": "lower", "casefold": "lower",
	"len": "length", "strlen": "length", "charlength": "length", "mvcount": "length",
	"int": "number", "toint": "number", "float": "number", "tonumber": "number", "num": "number",
	"str": "text", "string": "text", "tostring": "text",
	"parsejson": "json", "fromjson": "json", "jsonextract": "json", "spath": "json",
	"rex": "extract", "regex": "extract", "regexpextract": "extract", "substr": "extract", "substring": "extract", "split": "extract", "trim": "extract",
	"timestamp": "time", "datetime": "time", "strptime": "time", "hourofday": "hour", "dayofweek": "weekday", "dow": "weekday",
}

var readingNames = slices.Sorted(maps.Keys(readingKinds))

// functionAdvice says what to write for a function that is no reading. It
// returns "" for what is more probably a key with a unit, such as weight(kg).
func functionAdvice(function, argument string) string {
	word := strings.ToLower(function)
	aggregate := cmp.Or(foreignAggregates[word], word)
	if kind := ExprKind(max(0, slices.Index(exprNames[:], aggregate))); kind.IsAggregate() && word != "first" {
		return "for an aggregate of several publications, write " + havingExample(kind, argument)
	}
	if readingKinds[word] != 0 || strings.HasSuffix(word, " ") && readingKinds[strings.TrimSpace(word)] == 0 {
		return ""
	}
	reading := foreignReadings[withoutSeparators.Replace(word)]
	for _, name := range readingNames {
		if reading == "" && len(word) > 4 && len(word) < 10 && prose.EditDistance(word, name) == 1 {
			reading = name
		}
	}
	switch reading = cmp.Or(reading, nameIfReading(strings.TrimSpace(word))); reading {
	case "":
		return ""
	case "extract":
		return fmt.Sprintf(`for a part of text, write extract(%s, 'from (\S+)')`, nameInHint(argument))
	}
	return fmt.Sprintf("for the reading, write %s(%s)", reading, nameInHint(argument))
}

func nameIfReading(word string) string {
	if readingKinds[word] == 0 {
		return ""
	}
	return word
}

// unknownFunction returns nil, unless a name was cut short by a comma between
// the arguments of something like substr(x, 1, 3).
func (p *parser) unknownFunction(n name) error {
	function, argument, found := strings.Cut(n.bare, "(")
	if !found || !p.hasRules() || !isVariableName(function) || strings.ContainsAny(argument, ")") {
		return nil
	}
	advice := cmp.Or(functionAdvice(function, argument), "the readings are "+strings.Join(readingNames, ", "))
	return p.errorAt(n.at, "unknown reading %s; %s", cite(function), advice)
}

// nameInHint returns a name as a hint repeats it, or x for one that is empty or long.
func nameInHint(name string) string {
	if name = strings.TrimSpace(strings.TrimPrefix(name, "$")); name == "" || len(name) > 60 {
		return "x"
	}
	return name
}
