package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/limit"
)

// A numberedLine is a line of a file that is not blank or a comment.
type numberedLine struct {
	number int
	text   string
}

// readText reads a whole file of filters, definitions or rules, however it was saved, and closes it.
func (a *app) readText(ctx context.Context, path string) (*source, string, error) {
	from, err := a.openSource(ctx, path)
	if err != nil {
		return nil, "", err
	}
	defer from.close()
	text, err := input.ReadText(from, int(from.size), input.Options{Note: func(message string) { a.warn("%s: %s", from.name, message) }})
	if err != nil {
		return nil, "", from.blame(err)
	}
	return from, text, nil
}

func numberLines(text string) []numberedLine {
	lines := make([]numberedLine, 0, strings.Count(text, "\n")+1)
	number := 0
	for line := range strings.Lines(text) {
		number++
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' {
			lines = append(lines, numberedLine{number, strings.TrimSuffix(line, "\n")})
		}
	}
	return lines
}

func (s *subCommands) createAll(ctx context.Context, broker *client.Client, path string, defaults client.Definition) error {
	from, text, err := s.readText(ctx, path)
	if err != nil {
		return err
	}
	name, lines := from.name, numberLines(text)
	if len(lines) == 0 {
		return fmt.Errorf("%s holds no subscriptions", name)
	}
	if opensRules(lines) {
		return mistake("%s is a file of rules; use \"tidings sub apply --file\" for it", name)
	}
	definitions := make([]client.Definition, 0, len(lines))
	err = s.parseDefinitions(name, lines, defaults, func(d client.Definition, _ *language.Pattern, _ int) error {
		definitions = append(definitions, d)
		return nil
	})
	if err != nil {
		return err
	}
	err = broker.CreateAll(ctx, definitions)
	if refusal, ok := errors.AsType[*client.Problem](err); ok && refusal.Record > 0 && refusal.Record <= len(lines) {
		return advise(fmt.Errorf("%s, line %d: %w", name, lines[refusal.Record-1].number, err), "None was created.")
	}
	if err != nil && !errors.Is(err, client.ErrNotPropagated) {
		return err
	}
	printErr := s.result(client.Counted{Count: len(definitions)}, "Created %s.", counted(len(definitions), "subscription"))
	if err != nil {
		return advise(err, propagationAdvice)
	}
	return printErr
}

// parseDefinitions passes each line's definition to add, and prints its warnings.
func (a *app) parseDefinitions(name string, lines []numberedLine, defaults client.Definition, add func(client.Definition, *language.Pattern, int) error) error {
	warnings := fileWarnings{app: a, name: name}
	for _, line := range lines {
		var pattern *language.Pattern
		definition, err := parseDefinition(strings.TrimSpace(line.text), defaults)
		if err == nil {
			pattern, err = parseFilter(definition.Filter)
		}
		if err == nil {
			err = add(definition, pattern, line.number)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", name, line.number, err)
		}
		warnings.add(pattern, line.number)
	}
	warnings.finish()
	return nil
}

func isJSONDefinition(line string) bool {
	rest, ok := strings.CutPrefix(line, "{")
	return ok && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}

// parseDefinition reads JSON, or a name and then a filter.
func parseDefinition(line string, defaults client.Definition) (client.Definition, error) {
	definition := defaults
	if isJSONDefinition(line) {
		definition.Consumer = client.Consumer{}
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(withSizes(&definition)); err != nil {
			return definition, err
		}
		if decoder.InputOffset() < int64(len(line)) {
			return definition, errors.New("expected one definition a line")
		}
		definition.Consumer = cmp.Or(definition.Consumer, defaults.Consumer)
	} else {
		end := strings.IndexFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '[' || r == '{' })
		if end <= 0 {
			return definition, errors.New("expected a name and then a filter, as in: urgent [severity, >, 2]")
		}
		definition.Name, definition.Filter = line[:end], strings.TrimSpace(line[end:])
	}
	return definition, nil
}

// withSizes returns what to decode a definition into, so that its max_holding
// may be a size such as "64MiB", as it may in a request.
func withSizes(d *client.Definition) any {
	type policy struct {
		*client.Policy
		MaxHolding *jsonSize `json:"max_holding"`
	}
	return &struct {
		*client.Definition
		Policy policy `json:"policy"`
	}{d, policy{&d.Policy, (*jsonSize)(&d.Policy.MaxHolding)}}
}

type jsonSize int64

func (s *jsonSize) UnmarshalJSON(text []byte) error {
	size, err := limit.ParseBytes(strings.Trim(string(text), `"`))
	if err != nil {
		return fmt.Errorf("max_holding: %w", err)
	}
	*s = jsonSize(size)
	return nil
}
