package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/prose"
)

// inputParameters say how to read a body. They are named like the flags of
// tidings pub, because the reader's messages speak of those.
var inputParameters = []string{
	"format", "records", "encoding", "delimiter", "decimal", "header-line", "short-rows",
	"dates", "zone", "extract", "skip-bad", "rejects", "lenient",
}

const (
	maxInputWarnings, maxInputWarningBytes = 20, 500
	maxRejects, maxRejectBytes             = 100, 1 << 10

	maxExtractBytes, maxExtractCost = 1 << 10, 2000
	// maxExtractSteps bounds an expression's cost times the size of the body.
	maxExtractSteps = 1 << 27
)

// A readingReport is what the reader had to say of one body.
type readingReport struct {
	client.Imported
	keepRejects bool
	unlisted    int
}

func (r *readingReport) warn(message string) {
	if len(r.Warnings) == maxInputWarnings {
		r.unlisted++
		r.Warnings[maxInputWarnings-1].Message = fmt.Sprintf("%d more warnings are not listed", r.unlisted+1)
		return
	}
	r.Warnings = append(r.Warnings, client.InputWarning{Message: prose.ShortenBytes(asParameters(message), maxInputWarningBytes)})
}

func (r *readingReport) reject(line int, text []byte) error {
	if r.Skipped++; r.keepRejects && len(r.Rejects) < maxRejects {
		start := string(text[:min(len(text), maxRejectBytes+1)])
		r.Rejects = append(r.Rejects, client.Reject{Line: line, Text: prose.ShortenBytes(start, maxRejectBytes)})
	}
	return nil
}

func inputOptions(r *http.Request, t mediaType, report *readingReport) (o input.Options, err error) {
	// Compression comes only by Content-Encoding, where the limit applies to it.
	o = input.Options{NoGzip: true, StrictJSON: true, NoLoneLine: true, Now: time.Now, Note: report.warn}
	if o.Format, err = formatOf(t); err != nil || r.URL.RawQuery == "" {
		return o, err
	}
	query := queryOf(r)
	for _, name := range inputParameters {
		if query.Has(name) {
			if err := setInputOption(&o, report, name, query.Get(name)); err != nil {
				return o, invalid("%s: %w", name, err)
			}
		}
	}
	o.SkipBad, o.Reject = o.SkipBad || report.keepRejects, report.reject
	return o, nil
}

func setInputOption(o *input.Options, report *readingReport, name, value string) (err error) {
	switch name {
	case "format":
		o.Format, err = input.ParseFormat(value)
	case "records":
		o.Records = value
	case "encoding":
		o.Encoding, err = value, input.CheckEncoding(value)
	case "delimiter":
		o.Delimiter, err = input.ParseDelimiter(value)
	case "decimal":
		o.Decimal, err = input.ParseDecimal(value)
	case "header-line":
		if o.HeaderLine, err = strconv.Atoi(value); err != nil || o.HeaderLine < 1 {
			err = errors.New("it must be a whole number from 1")
		}
	case "short-rows":
		o.ShortRows, err = parseSwitch(value)
	case "dates":
		o.Dates, err = input.ParseDateOrder(value)
	case "zone":
		if strings.HasPrefix(value, " ") { // the plus sign of an offset, as a query decodes it
			value = "+" + value[1:]
		}
		o.Zone, err = input.ParseZone(value)
	case "extract":
		o.Extract, err = parseExtractor(value)
	case "skip-bad":
		o.SkipBad, err = parseSwitch(value)
	case "rejects":
		report.keepRejects, err = parseSwitch(value)
	case "lenient":
		o.Lenient, err = parseSwitch(value)
	}
	return err
}

func parseSwitch(value string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(value, "true"))
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return on, nil
}

func parseExtractor(text string) (*input.Extractor, error) {
	if len(text) > maxExtractBytes {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", maxExtractBytes)
	}
	e, err := input.ParseExtractor(text)
	if err == nil && e.Cost() > maxExtractCost {
		return nil, errors.New("the expression is too costly; use smaller counts in {}, or fewer groups")
	}
	return e, err
}

func checkExtractCost(e *input.Extractor, bodyBytes int) error {
	if e == nil || bodyBytes <= maxExtractSteps/e.Cost() {
		return nil
	}
	return problem.New(problem.TooLarge, "with this expression in extract, a body may have %d KiB; send it in parts, or use tidings pub",
		maxExtractSteps/e.Cost()>>10)
}

func formatOf(t mediaType) (input.Format, error) {
	switch {
	case t.isJSON():
		return input.JSON, nil
	case t.isJSONLines():
		return input.JSONLines, nil
	case t.name == "text/csv", t.name == "application/csv", t.name == "text/tab-separated-values":
		return input.CSV, nil
	case t.name == "", t.name == typeForm, t.name == typeBinary,
		strings.HasPrefix(t.name, "text/") && t.name != "text/xml" && t.name != "text/html":
		return input.Sniff, nil
	}
	return 0, problem.New(problem.UnsupportedMediaType,
		"publications cannot be %.80q; send application/json, application/x-ndjson, text/csv, CloudEvents, or bracket text or a log as text/plain", t.name)
}

// flagAdvice finds a flag with any value that the reader suggests for it. It
// also finds quotations, so that a user's own text is passed over.
var flagAdvice = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|--([a-z-]+)` +
	`(?: (\d+|"[^"]*"|(?:csv|lines|comma|point|semicolon|tab|pipe|day-first|month-first)\b))?`)

// asParameters rewords the reader's advice for a caller who has no flags.
func asParameters(message string) string {
	return flagAdvice.ReplaceAllStringFunc(message, func(found string) string {
		parts := flagAdvice.FindStringSubmatch(found)
		switch name, value := parts[1], parts[2]; {
		case !slices.Contains(inputParameters, name):
			return found
		case value == "":
			return fmt.Sprintf("the query parameter %q", name)
		default:
			return fmt.Sprintf("the query parameter %q set to %s", name, value)
		}
	})
}

// A rewordedError is the reader's, with its advice given as parameters.
type rewordedError struct{ error }

func (e rewordedError) Error() string { return asParameters(e.error.Error()) }
func (e rewordedError) Unwrap() error { return e.error }
