package cli

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/template"
)

// shapeFlags holds the flags for what is delivered, and in what order, that can
// be read only once all are known.
type shapeFlags struct {
	consumer     *client.Consumer
	policy       *client.Policy
	unordered    bool
	templateFile string
	// headers are not checked as they are set, since that error would repeat the value.
	headers []string
}

func addShapeFlags(command *cobra.Command, consumer *client.Consumer, policy *client.Policy) *shapeFlags {
	f, flags := &shapeFlags{consumer: consumer, policy: policy}, command.Flags()
	flags.BoolVar(&consumer.Publish, "publish", false, "make each match a new publication, for other subscriptions to read")
	flags.StringVar((*string)(&consumer.Template), "template", "", "the body or the publication, as `JSON` whose strings may hold names such as {{data.user}}")
	flags.StringVar(&f.templateFile, "template-file", "", "read the template from `FILE`; - is standard input")
	flags.StringArrayVar(&f.headers, "header", nil, "webhook: a further header, as `'NAME: VALUE'`; may be repeated")
	flags.Var(parsed(&consumer.Rate, parsePerSecond), "rate", "webhook: make at most `N` requests a second to the URL; 0 is no limit")
	flags.Var(parsed(&consumer.SecretOverlap, parseSpanText), "secret-overlap", "webhook: the `DURATION` for which a replaced secret signs too (default 1d)")
	flags.StringVar(&policy.OrderBy, "order-by", "", "keep order only among matches that agree on this `NAME` or variable")
	flags.BoolVar(&f.unordered, "unordered", false, "keep no order, so that any number of matches can be worked on at once")
	flags.Var(parsed(&policy.PauseAfter, parsePauseAfter), "pause-after", "pause the subscription once it has failed for this `DURATION`, or never")
	return f
}

// finish checks the flags, and puts them into the consumer and the policy.
func (f *shapeFlags) finish(ctx context.Context, a *app) error {
	c, source := f.consumer, "--"
	switch {
	case c.Publish && (c.Inbox != "" || c.URL != ""):
		return mistake("give only one of --inbox, --webhook and --publish")
	case f.unordered && f.policy.OrderBy != "":
		return mistake("give --order-by or --unordered, not both")
	case f.templateFile != "" && c.Template != "":
		return mistake("give --template or --template-file, not both")
	case f.templateFile != "":
		from, text, err := a.readText(ctx, f.templateFile)
		if err != nil {
			return err
		}
		c.Template, source = client.Template(text), from.name+": "
	}
	if c.Template != "" || f.templateFile != "" {
		if _, err := template.Parse(string(c.Template)); err != nil {
			return mistake("%s%w", source, err)
		}
	}
	if f.unordered {
		f.policy.Ordered = client.No
	}
	values := map[string]string{}
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return mistake("--header takes a name, a colon and a value, as in 'X-Api-Key: abc'")
		}
		values[http.CanonicalHeaderKey(name)] = strings.Trim(value, " \t")
	}
	c.Headers = client.NewHeaders(values)
	return nil
}

func parseSpanText(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if text == "0" {
		return "0s", nil
	}
	span, err := parseSpan(text)
	return publication.FormatDuration(span), err
}

func parsePauseAfter(text string) (string, error) {
	if text == never {
		return "", nil
	}
	return parseSpanText(text)
}

// shapeRows are for "sub show".
func shapeRows(sub client.Subscription) [][]string {
	c, order := sub.Consumer, ""
	if sub.Policy.OrderBy != "" {
		order = "by " + sub.Policy.OrderBy
	} else if sub.Policy.Ordered == client.No {
		order = "none"
	}
	rows := [][]string{
		{"Template", string(c.Template)},
		{"Headers", strings.Join(slices.Sorted(maps.Keys(c.Headers.Map())), ", ")},
		{"Secret overlap", c.SecretOverlap},
	}
	if c.Format != "json" {
		rows = append(rows, []string{"Format", c.Format})
	}
	if c.Batch > 1 {
		rows = append(rows, []string{"Batch", unlessZero(c.Batch)})
	}
	if c.Rate > 0 {
		rows = append(rows, []string{"Rate", strconv.FormatFloat(c.Rate, 'f', -1, 64) + " a second"})
	}
	return append(rows, []string{"Order", order}, []string{"Pause after", sub.Policy.PauseAfter})
}

// run is the connection's, with a client that prints warnings.
func (s *subCommands) run(do func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	s.onWarning = s.consumerWarner()
	return s.connection.run(do)
}

// consumerWarner returns what prints the broker's warnings about consumers, each
// once. Those about filters have been printed already.
func (a *app) consumerWarner() func(client.Warning) {
	var mu sync.Mutex
	printed := map[string]bool{}
	return func(w client.Warning) {
		mu.Lock()
		defer mu.Unlock()
		if w.Line == 0 && !printed[w.Message] && len(printed) < maxFileWarnings {
			printed[w.Message] = true
			a.warn("%s", w.Message)
		}
	}
}
