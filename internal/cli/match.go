package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/offline"
)

type matchFlags struct {
	input   inputFlags
	filters string
	count   bool
	close   bool
}

func (a *app) matchCommand() *cobra.Command {
	var f matchFlags
	command := &cobra.Command{
		Use:   "match FILTER [FILE]",
		Short: "Run the broker's engine over a file or standard input",
		Long: `Print the matches in a file or standard input: JSON, JSON Lines, CSV or bracket
text. If there are none, say which predicate never held, or show the nearest miss.

With --filters in place of FILTER, match many filters at once, one a line. Each
is named by its line number. A file of rules, or one for "sub create --file",
names its own, and each one's count goes to standard error.

The whole input has one log time, so "within" needs "by" to name the attribute
that holds each publication's own time. A window that is still open at the end of
the input gives no match, unless --close lets it run out.`,
		Example: `  tidings match '[Origin State, eq, Texas]' incidents.csv
  tidings match '[properties.mag, >=, 4.5]' earthquakes.json --records features --count
  tidings match '{[ok,eq,false][ip,eq,$IP]} * 5 within 60s by ts' logins.jsonl
  tidings match '[job,eq,$J][state,eq,start] -> ![job,eq,$J][state,eq,done] within 1h by ts' jobs.csv --close
  tidings match --filters alerts.txt events.jsonl`,
		Args: arguments("[FILTER]", "[FILE]"),
		RunE: func(command *cobra.Command, args []string) error { return a.match(command.Context(), &f, args) },
	}
	command.Flags().StringVar(&f.filters, "filters", "", "read the filters from `FILE`: one a line, or a file of rules")
	command.Flags().BoolVarP(&f.count, "count", "c", false, "print only the number of matches")
	command.Flags().BoolVar(&f.close, "close", false, "at the end of the input, let every open window run out")
	addInputFlags(command, &f.input)
	return command
}

func (a *app) match(ctx context.Context, f *matchFlags, args []string) (err error) {
	tuneCollector()
	var pattern *language.Pattern
	switch {
	case f.filters != "" && len(args) == 2:
		return mistake("give a FILTER or --filters, not both")
	case f.filters == "" && len(args) == 0:
		return mistake("give a FILTER, or a file of them with --filters")
	case f.filters == "":
		if pattern, err = a.acceptFilter(args[0]); err != nil {
			return err
		}
		args = args[1:]
	}
	path := "-"
	if len(args) > 0 {
		path = args[0]
	}
	if path == "-" && f.filters == "-" {
		return mistake("the filters and the publications cannot both be standard input")
	}
	from, err := a.openSource(ctx, path)
	if err != nil {
		return err
	}
	defer from.close()

	m := a.newMatching(f.count)
	if pattern != nil {
		m.sample = diagnose.NewSample(pattern, diagnose.Run{Now: m.matcher.Now(), Close: f.close})
		if !pattern.Plain() {
			m.matcher.Observe(m.sample.Keep)
		}
		m.add(pattern, 0)
	} else if err := m.addFile(ctx, f.filters); err != nil {
		return err
	}
	m.warnOfTime()
	m.runOut = f.close
	err = m.run(from, a.publications(from, f.input))
	if m.reportLeftOut(); err != nil {
		return err
	}
	m.named.report(m.stderr)
	m.report(pattern)
	return nil
}

// A matching is one run of "tidings match".
type matching struct {
	*printer
	matcher *offline.Matcher
	// lines holds the line of each of the matcher's patterns; 0 for an argument.
	lines []int
	named namedRules
	// tally holds the simple filters when only their matches' number is wanted,
	// which needs them neither sorted nor told apart.
	tally *index.Index

	// Each holds the line of the first pattern to warn of, if there is one.
	windowed, ranged []int
	// sample is kept for a single filter.
	sample *diagnose.Sample
	// runOut is --close, and awaitsAbsence says whether that could add matches.
	runOut, awaitsAbsence bool

	left leftOut
	// unprinted counts each pattern's gaps that went into left. They take no seq in the output.
	unprinted map[int]uint64

	encoder notification.Encoder
	encoded []byte
	err     error // from writing
}

func (a *app) newMatching(onlyCount bool) *matching {
	return &matching{
		printer: a.newPrinter(onlyCount), matcher: offline.New(time.Now().UnixNano()), tally: index.New(), unprinted: map[int]uint64{},
	}
}

func (m *matching) add(pattern *language.Pattern, line int) {
	if m.windowed == nil && pattern.Timed() && pattern.By == nil {
		m.windowed = []int{line}
	}
	if m.ranged == nil && pattern.HasRange() {
		m.ranged = []int{line}
	}
	if m.onlyCount && len(pattern.Filters) == 1 && pattern.Plain() {
		m.tally.Add(pattern.Filters[0], m.named.lastTag())
		return
	}
	m.awaitsAbsence = m.awaitsAbsence || endsInAbsence(pattern.Root)
	m.matcher.Add(pattern)
	m.lines = append(m.lines, line)
}

func endsInAbsence(n *language.Node) bool {
	if n.Kind == language.NodeOr {
		return slices.ContainsFunc(n.Children, endsInAbsence)
	}
	return n.Kind == language.NodeSequence && n.Children[len(n.Children)-1].Kind == language.NodeNot
}

func (m *matching) warnOfTime() {
	for _, line := range m.windowed {
		m.warn(`%sthe whole input has one log time, so "within" and "quiet" see no time pass; `+
			`add "by NAME" to use the time in each publication`, m.named.prefix(line))
	}
	for _, line := range m.ranged {
		m.warn("%sranges of log time need a broker, and are ignored here", m.named.prefix(line))
	}
}

func (m *matching) run(from *source, records *input.Reader) error {
	for block := range readAhead(records) {
		m.offer(block.publications)
		if err := cmp.Or(m.err, m.out.Flush(), from.ctx.Err()); err != nil {
			return err
		}
		if block.err != nil {
			return from.blame(block.err)
		}
	}
	if m.runOut {
		m.matcher.Close(m.emit)
	} else {
		m.matcher.Finish(m.emit)
	}
	return errors.Join(m.err, m.finish())
}

func (m *matching) offer(publications [][]byte) {
	for rest := publications; len(rest) > 0 && m.tally.Len() > 0; {
		for _, result := range m.tally.MatchAhead(rest, 0) {
			m.matches, rest = m.matches+uint64(len(result.Tags)), rest[1:]
			m.named.countTags(result.Tags)
		}
	}
	if len(m.lines) > 0 {
		m.matcher.OfferAll(publications, m.emit)
	}
	if m.sample != nil {
		for _, data := range publications {
			m.sample.Add(data, m.matches > 0)
		}
	}
}

func (m *matching) emit(match *offline.Match) {
	if m.named != nil && match.Gap == "" {
		m.named[m.lines[match.Pattern]-1].matches++
	}
	if m.onlyCount && match.Gap == "" {
		m.matches++
		return
	}
	if match.Late+match.Unreadable+match.Future > 0 {
		m.unprinted[match.Pattern]++
		m.left.add(leftOutCounts{match.Late, match.Unreadable, match.Future}, match.LeftOut, false)
		return
	}
	if m.err != nil {
		return
	}
	n := notification.Notification{
		Kind: notification.Match, Seq: match.Seq - m.unprinted[match.Pattern], Version: 1, Position: match.Position,
		Time: match.Time, MatchTime: match.MatchTime, Events: match.Events, Variables: match.Variables, Values: match.Values,
	}
	m.named.name(&n, m.lines[match.Pattern])
	if match.Gap != "" {
		n.Kind, n.Reason, n.FirstPosition, n.LastPosition = notification.Gap, match.Gap, match.FirstPosition, match.LastPosition
	}
	m.encoded = m.encoder.Append(m.encoded[:0], &n)
	if match.Gap == "" && !m.stdout.terminal {
		m.matches++
		m.err = m.line(m.encoded)
		return
	}
	var shown client.Notification
	if m.err = json.Unmarshal(m.encoded, &shown); m.err == nil {
		m.err = m.print(&shown)
	}
}

// reportLeftOut is called for a run that was cut short too, as one on a pipe usually is.
func (m *matching) reportLeftOut() {
	stats := m.matcher.Stats()
	m.left.atEnd = leftOutCounts{stats.Late, stats.Unreadable, stats.Future}
	m.warnOfLeftOut(&m.left)
}

// report says what the matches alone do not.
func (m *matching) report(pattern *language.Pattern) {
	if held := m.matcher.Stats().Holding; held > 0 && (pattern == nil || pattern.Having == nil) { // an aggregate always holds its windows
		advice := ""
		if m.awaitsAbsence && !m.runOut {
			advice = " --close lets the windows run out."
		}
		m.note("%s still held when the input ended, waiting for partners or for a window to close.%s", counted(held, "publication"), advice)
	}
	if m.sample != nil {
		m.warnOfTypes(m.sample)
	}
	if m.matches == 0 && pattern != nil {
		m.diagnose(m.sample)
	} else {
		m.summarize(m.printer)
	}
}
