package cli

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
)

// A printer writes matches to standard output, and notices to standard error.
type printer struct {
	*app
	out *bufio.Writer
	// onlyCount leaves the matches out, and has finish print their number.
	onlyCount bool
	matches   uint64
	gaps      uint64

	// These choose what a terminal shows of each match.
	showTime, showName bool
}

func (a *app) newPrinter(onlyCount bool) *printer {
	return &printer{app: a, out: bufio.NewWriterSize(a.stdout, 64<<10), onlyCount: onlyCount}
}

func (p *printer) print(n *client.Notification) error {
	switch {
	case n.Kind == client.Gap:
		p.gaps++
		return p.notice(p.warn, "%sgap%s: %s", p.prefix(n), describeGap(n), n.Reason)
	case n.Kind != client.Match:
		return nil
	}
	switch p.matches++; {
	case p.onlyCount:
		return nil
	case p.stdout.terminal:
		p.stderr.progress.clear()
		p.show(n)
		return p.out.Flush()
	}
	return p.line(n.Raw)
}

func (p *printer) line(text []byte) error {
	_, _ = p.out.Write(text) // the writer keeps its error
	return p.out.WriteByte('\n')
}

// notice keeps its place among the matches, where both go to one file.
func (p *printer) notice(say func(string, ...any), format string, args ...any) error {
	err := p.out.Flush()
	if err == nil {
		say(format, args...)
	}
	return err
}

func (p *printer) prefix(n *client.Notification) string {
	if !p.showName {
		return ""
	}
	return n.Subscription + ": "
}

func describeGap(n *client.Notification) (extent string) {
	if n.FirstSeq != 0 {
		extent = " at seq " + fromTo(n.FirstSeq, n.Seq)
	}
	if n.Site != "" {
		extent += " from site " + harmless(n.Site)
	}
	if n.LastPosition != 0 {
		extent += " over position " + fromTo(n.FirstPosition, n.LastPosition)
	}
	return extent
}

func fromTo(first, last uint64) string {
	if first == last {
		return strconv.FormatUint(first, 10)
	}
	return fmt.Sprintf("%d to %d", first, last)
}

// finish writes what is left, and the count if that was asked for.
func (p *printer) finish() error {
	p.stderr.progress.clear()
	if p.onlyCount {
		_, _ = fmt.Fprintln(p.out, p.matches)
	}
	return p.out.Flush()
}

// show lays a match out for a person: a plain one on a line, and a composite
// one as a heading over its publications.
func (p *printer) show(n *client.Notification) {
	paint := p.stdout.paint
	var heading []string
	if p.showName {
		heading = append(heading, paint(bold, harmless(n.Subscription)))
	}
	title := fmt.Sprintf("match %d", p.matches)
	if n.Error != "" {
		title, heading = fmt.Sprintf("seq %d", n.Seq), append(heading, paint(red, harmless(n.Error)))
	}
	if n.Variables != nil {
		for member := range publication.Members(n.Variables) {
			heading = append(heading, paint(yellow, harmless("$"+string(member.Key)+"="+string(member.Value))))
		}
	}
	if n.Values != nil {
		for member := range publication.Members(n.Values) {
			heading = append(heading, paint(green, harmless(string(member.Key)+"="+string(member.Value))))
		}
		if !n.MatchTime.IsZero() { // a condition may turn true long after the last publication
			heading = append(heading, paint(faint, "at "+clock(n.MatchTime)))
		}
	}
	if len(n.Unheard) > 0 {
		heading = append(heading, paint(red, harmless("unheard: "+strings.Join(n.Unheard, ", "))))
	}
	if len(n.Publications) == 1 && n.Error == "" && n.Values == nil {
		_, _ = fmt.Fprintln(p.out, strings.Join(append(heading, p.describe(n.Publications[0])), " "))
		return
	}
	_, _ = fmt.Fprintln(p.out, strings.Join(append([]string{paint(bold, title)}, heading...), " "))
	for _, part := range n.Publications {
		_, _ = fmt.Fprintln(p.out, " ", p.describe(part))
	}
}

func (p *printer) describe(part client.Publication) string {
	place := fmt.Sprintf("@%d", part.Position)
	if o := part.Origin; o != nil && part.Position == 0 { // a query fetched it, and it is not stored here
		place = fmt.Sprintf("%s@%d", harmless(o.Site), o.Position)
	} else if o != nil {
		place += fmt.Sprintf(" from %s@%d", harmless(o.Site), o.Position)
	}
	if p.showTime {
		place = clock(part.Time) + " " + place
	}
	return p.stdout.paint(faint, place) + " " + p.stdout.paintJSON(part.Data)
}

// clock gives local time, with the date unless it is today's.
func clock(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// paintJSON colours the keys of compact JSON, and spaces it for reading.
func (s *screen) paintJSON(data []byte) string {
	var painted strings.Builder
	for i := 0; i < len(data); {
		if data[i] != '"' {
			if painted.WriteString(harmless(string(data[i : i+1]))); data[i] == ',' || data[i] == ':' {
				painted.WriteByte(' ')
			}
			i++
			continue
		}
		end, _ := publication.SkipString(data, i)
		text := harmless(string(data[i:end]))
		if end < len(data) && data[end] == ':' {
			text = s.paint(cyan, text)
		}
		painted.WriteString(text)
		i = end
	}
	return painted.String()
}
