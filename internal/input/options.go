package input

import (
	"fmt"
	"strings"
	"unicode/utf8"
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
)

// Options say how to read. The zero value works everything out, and stops with
// an error that names the option where the input is ambiguous.
type Options struct {
	Format Format
	// Records is the dotted path of the array that holds the publications.
	Records string
	// Encoding is a name such as windows-1251. A byte order mark wins over it.
	Encoding string

	// Delimiter separates the cells of CSV.
	Delimiter byte
	// Decimal is the decimal mark of numbers in CSV: '.' or ','.
	Decimal byte
	// Dates, if set, has CSV's dates like 31/01/2026 respelt as 2026-01-31.
	Dates DateOrder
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
	// instead of trying Windows-1252.
	StrictJSON bool

	// Note, if set, is told of each thing that was assumed or passed over.
	Note func(message string)
}

func (o *Options) note(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// ParseFormat reads the name of a format.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(name) {
	case "", "auto":
		return Sniff, nil
	case "json":
		return JSON, nil
	case "jsonl", "ndjson":
		return JSONLines, nil
	case "csv", "tsv":
		return CSV, nil
	case "brackets":
		return Brackets, nil
	}
	return 0, fmt.Errorf("%q is not a format; use json, jsonl, csv or brackets", name)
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
