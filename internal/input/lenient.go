package input

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/tidings/tidings/internal/publication"
)

// leniencies are what other programs accept or write as JSON, each told by the
// text at which the syntax error stands.
var leniencies = []struct {
	at     *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^-?(NaN|Infinity|None|undefined)\b`), "JSON has only null for such a value"},
	{regexp.MustCompile(`^(True|False|TRUE|FALSE)\b`), "JSON spells true and false in lower case"},
	{regexp.MustCompile(`^(//|/\*|#)`), "JSON has no comments"},
	{regexp.MustCompile(`^['‘’“”]`), `JSON's quotes are straight and double (")`},
}

// withCause adds the usual cause, if there is one, to a syntax error in text.
func withCause(err error, text []byte) error {
	syntax, ok := errors.AsType[*publication.SyntaxError](err)
	if !ok {
		return err
	}
	explained, rest := *syntax, text[syntax.Offset:]
	for _, lenient := range leniencies {
		if lenient.at.Match(rest) {
			explained.Message += "; " + lenient.advice
		}
	}
	if before := bytes.TrimSpace(text[:syntax.Offset]); bytes.HasSuffix(before, []byte(",")) && bytes.IndexAny(rest, "}]") == 0 {
		explained.Message += "; JSON allows no comma before it"
	}
	return &explained
}
