package input

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/publication/zones"
)

// A Format is a way to write publications.
type Format int

// The formats.
const (
	Sniff     Format = iota // told from the first bytes
	JSON                    // objects and arrays of them, in any layout
	JSONLines               // exactly one object a line
	CSV
	Brackets
	Access // a web server's common or combined log
	Syslog
	Logfmt
	Fields // a log with a #fields header
	Lines  // any text
)

// formats has each one's name, and what a note calls it.
var formats = [...]struct{ name, phrase string }{
	Sniff:     {"auto", ""},
	JSON:      {"json", "JSON"},
	JSONLines: {"jsonl", "JSON Lines"},
	CSV:       {"csv", "CSV"},
	Brackets:  {"brackets", "bracket text"},
	Access:    {"access", "an access log"},
	Syslog:    {"syslog", "syslog"},
	Logfmt:    {"logfmt", "logfmt"},
	Fields:    {"fields", "a log with a #fields header"},
	Lines:     {"lines", "lines of text"},
}

// FormatNames returns what ParseFormat takes.
func FormatNames() (names []string) {
	for _, f := range formats[JSON:] {
		names = append(names, f.name)
	}
	return names
}

func (f Format) isJSON() bool { return f == JSON || f == JSONLines }
func (f Format) isLog() bool  { return f >= Access }

// Options say how to read. The zero value works everything out, and stops with
// an error that names the option where the input is ambiguous.
type Options struct {
	Format Format
	// Records is the dotted path of the array that holds the publications.
	Records string
	// Encoding is a name such as windows-1251. A byte order mark wins over it.
	Encoding string
	// Dates, if set, has dates like 31/01/2026 respelt as 2026-01-31.
	Dates DateOrder
	// Zone, if set, is written into each time that has none.
	Zone *time.Location
	// Extract adds attributes to each line of a log.
	Extract *Extractor
	// Now gives the year to dates that have none. Syslog cannot be read without it.
	Now func() time.Time

	// Lenient reads NaN and Infinity as null, keeps the last of a repeated key,
	// and names a column that CSV's header leaves out.
	Lenient bool
	// SkipBad goes on past a bad line, and tells Reject of it if that is set.
	// The text is valid during the call.
	SkipBad bool
	Reject  func(line int, text []byte) error

	// Delimiter separates the cells of CSV.
	Delimiter byte
	// Decimal is the decimal mark of numbers in CSV: '.' or ','.
	Decimal byte
	// HeaderLine is the line of CSV's header. What is above it is ignored.
	HeaderLine int
	// ShortRows lets a row of CSV leave out its last cells.
	ShortRows bool
	// NamedCSV says that the file's name suggests CSV, so that sniffed text may be
	// that even if it has no delimiter, or a title in square brackets.
	NamedCSV bool

	// NoGzip refuses compressed input, for a caller that bounds its size.
	NoGzip bool
	// StrictJSON refuses JSON that is not UTF-8 and has no byte order mark,
	// instead of trying Windows-1252. Errors then say where Lenient would help.
	StrictJSON bool
	// NoLoneLine refuses a single line that is in no format and looks like no
	// log's, where that is more likely a mistake than text to publish.
	NoLoneLine bool

	// ExpectMore, if set, waits a moment and reports whether the source has
	// more to give. The format is otherwise judged from a full sample.
	ExpectMore func() bool

	// Note, if set, is told of each thing that was assumed or passed over.
	Note func(message string)

	tally tally
}

func (o *Options) expectMore() bool { return o.ExpectMore == nil || o.ExpectMore() }

func (o *Options) note(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// ParseFormat reads the name of a format.
func ParseFormat(name string) (Format, error) {
	lower := strings.ToLower(name)
	for format, f := range formats {
		if lower == f.name {
			return Format(format), nil
		}
	}
	if format, ok := formatAliases[lower]; ok {
		return format, nil
	}
	return 0, fmt.Errorf("%.40q is not a format; use one of %s", name, strings.Join(FormatNames(), ", "))
}

var formatAliases = map[string]Format{
	"": Sniff, "ndjson": JSONLines, "tsv": CSV, "text": Lines, "line": Lines,
	"common": Access, "combined": Access, "clf": Access, "apache": Access, "nginx": Access,
	"rfc3164": Syslog, "rfc5424": Syslog, "zeek": Fields, "w3c": Fields, "iis": Fields, "cloudfront": Fields,
}

// ParseZone reads the name of a zone, or an offset.
func ParseZone(name string) (*time.Location, error) {
	zone, ok := zones.Find(name)
	if !ok {
		return nil, fmt.Errorf("%.40q is not a zone; write one as America/Toronto, UTC or +05:30", name)
	}
	return zone, nil
}

// ParseDelimiter reads a delimiter, or its name. Empty text gives 0.
func ParseDelimiter(text string) (byte, error) {
	if text == "" {
		return 0, nil
	}
	for _, d := range delimiters {
		if strings.EqualFold(text, d.name) {
			return d.mark, nil
		}
	}
	if text == `\t` {
		return '\t', nil
	}
	if len(text) != 1 || text[0] >= utf8.RuneSelf || strings.Contains("\"\r\n\x00", text) {
		return 0, fmt.Errorf("%q is not a delimiter; use comma, semicolon, tab, pipe or one ASCII character", text)
	}
	return text[0], nil
}

// ParseDecimal reads a decimal mark, or its name. Empty text gives 0.
func ParseDecimal(text string) (byte, error) {
	switch strings.ToLower(text) {
	case "":
		return 0, nil
	case ".", "point", "dot":
		return '.', nil
	case ",", "comma":
		return ',', nil
	}
	return 0, fmt.Errorf("%q is not a decimal mark; use point or comma", text)
}
