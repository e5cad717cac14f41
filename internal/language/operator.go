package language

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/prose"
)

// An operator is the second part of a predicate.
type operator struct {
	op      Op
	negated bool
	text    string // as written
	at      int
}

// operators holds every spelling, in lower case.
var operators = func() map[string]operator {
	all := map[string]operator{
		"=": {op: OpEq}, "==": {op: OpEq}, "str-suffix": {op: OpSuffix},
		"neq": {op: OpEq, negated: true}, "<>": {op: OpEq, negated: true}, "!=": {op: OpEq, negated: true},
	}
	for op, name := range opNames {
		if Op(op) != OpPresentAs {
			all[strings.ToLower(name)] = operator{op: Op(op)}
		}
	}
	return all
}()

// foreignOperators translates what people bring from other languages. Keys are
// in lower case, without "-", "_" or spaces.
var foreignOperators = map[string]string{
	"equal": "eq", "equals": "eq", "is": "eq", "===": "eq", "ne": "neq", "!==": "neq", "not": "neq", "notequal": "neq", "notequals": "neq",
	"lt": "<", "le": "<=", "lte": "<=", "=<": "<=", "≤": "<=", "gt": ">", "ge": ">=", "gte": ">=", "=>": ">=", "≥": ">=",
	"prefix": "str-prefix", "startswith": "str-prefix", "beginswith": "str-prefix",
	"suffix": "str-suffix", "postfix": "str-postfix", "endswith": "str-suffix",
	"contains": "str-contains", "includes": "str-contains", "glob": "like", "wildcard": "like", "regex": "matches", "regexp": "matches",
	"~": "matches", "=~": "matches", "!~": "not matches", "nin": "not in", "notin": "not in", "oneof": "in",
	"exists": "isPresent", "present": "isPresent", "absent": "isAbsent", "missing": "isAbsent", "isnull": "isAbsent",
	"isnotnull": "isPresent", "notnull": "isPresent", "isnot": "neq", "re": "matches", "rlike": "matches", "cidrmatch": "cidr",
	"topicfilter": "topic-filter", "topic": "topic-filter", "mqtt": "topic-filter",
}

// operator reads the comma after a name, and the operator.
func (p *parser) operator(n name) (operator, error) {
	if !p.accept(",") {
		if strings.Contains(n.bare, "[") {
			return operator{}, p.errorAt(n.at, `a name with "[" needs quotes; arrays take no index, since items.sku reads every element`)
		}
		if meant := translateComparison(n.bare); meant != "" {
			return operator{}, p.errorAt(n.at, "commas separate the parts of a predicate; write %s", meant)
		}
		return operator{}, p.expected(`"," and an operator after the name, as in [name, eq, value]`)
	}
	at := p.next()
	text := strings.TrimSpace(p.upTo(']'))
	op, known := operators[text]
	if !known {
		word, not := cutNot(strings.ToLower(text))
		if op, known = operators[word]; !known {
			return op, p.unknownOperator(text, at, n)
		}
		if not && (op.op == OpPresent || op.op == OpAbsent) {
			return op, p.errorAt(at, `"not" cannot stand before %s; isPresent and isAbsent are each other's opposite`, op.op)
		}
		op.negated = op.negated != not
	}
	if (op.op == OpLike || op.op == OpTopic) && !p.hasRules() {
		return op, p.unknownOperator(text, at, n)
	}
	op.text, op.at = text, at
	return op, nil
}

func isOperator(word string) bool {
	_, known := operators[word]
	return known
}

func cutNot(text string) (rest string, found bool) {
	after, found := strings.CutPrefix(text, "not")
	if rest = strings.TrimLeftFunc(after, unicode.IsSpace); !found || rest == after {
		return text, false
	}
	return rest, true
}

func (p *parser) unknownOperator(text string, at int, n name) error {
	if text == "" {
		return p.expected(`an operator such as "eq"`)
	}
	word, not := cutNot(strings.ToLower(text))
	if caseless := suggestCaseless(word); caseless != "" {
		if not {
			caseless = "not " + caseless
		}
		return p.errorAt(at, "unknown operator %s; to ignore letter case, write [lower(%s), %s, %s]", cite(text), nameInHint(n.path.String()), caseless, p.writtenOperand())
	}
	if word == "between" || word == "range" {
		return p.errorAt(at, "unknown operator %s; a range is two predicates, as in [%s, >=, 1][%[2]s, <=, 9]", cite(text), nameInHint(n.path.String()))
	}
	suggestion := suggestOperator(word)
	first := strings.Fields(word)[0]
	switch _, startsWell := operators[first]; {
	case suggestion != "" && not:
		return p.errorAt(at, `unknown operator %s; did you mean "not %s"?`, cite(text), suggestion)
	case suggestion != "":
		return p.errorAt(at, `unknown operator %s; did you mean "%s"?`, cite(text), suggestion)
	case startsWell:
		return p.errorAt(at, `expected "," between the operator %s and its value`, cite(first))
	case p.peek() == ']':
		return p.errorAt(at, `unknown operator %s; to compare with that value, write [name, eq, %s]`, cite(text), prose.Shorten(text, 60))
	}
	return p.errorAt(at, "unknown operator %s; expected eq, neq, in, <, <=, >, >=, str-prefix, str-suffix, str-contains, "+
		"str-lt, str-le, str-gt, str-ge, eq-ignore-case, like, matches, topic-filter, cidr, before, after, has, isPresent or isAbsent", cite(text))
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// suggestCaseless returns the operator in a word such as icontains or str-prefix-ignore-case, or "".
func suggestCaseless(word string) string {
	word = withoutSeparators.Replace(word)
	for _, affix := range [...]string{"i", "ci", "ignorecase", "nocase", "insensitive", "caseinsensitive"} {
		for _, rest := range [...]string{strings.TrimPrefix(word, affix), strings.TrimSuffix(word, affix)} {
			name := cmp.Or(foreignOperators[strings.TrimPrefix(rest, "str")], rest)
			if op, known := operators[name]; known && rest != word && len(rest) > 1 && (op.op <= OpIn || op.op.takesChoices()) {
				return name
			}
		}
	}
	return ""
}

func suggestOperator(word string) string {
	if known, ok := foreignOperators[withoutSeparators.Replace(word)]; ok {
		return known
	}
	if near := nearest(word, append(opNames[:], "neq", "str-suffix")); near != "" {
		return near
	}
	return foreignOperators[nearest(word, slices.Sorted(maps.Keys(foreignOperators)))]
}
