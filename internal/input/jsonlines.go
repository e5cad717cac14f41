package input

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// jsonLines reads exactly one object a line.
type jsonLines struct {
	source  *source
	options *Options
	// mayBeWestern has a line that is not UTF-8 tried as Windows-1252.
	mayBeWestern bool
	// afterText is set until it has taken over from a logParser.
	afterText bool
}

func (p *jsonLines) next(dst []byte) ([]byte, int, error) {
	s, o := p.source, p.options
	if p.afterText {
		p.afterText = false
		o.note("line %d is a JSON object, so from there on this is read as JSON Lines", s.line)
	}
	for {
		raw, length, err := o.peekLine(s)
		if err != nil {
			return nil, 0, err
		}
		line, text := s.line, raw
		if s.consumeLine(raw, length); len(raw) == 0 || raw[0] != '{' {
			if text = bytes.TrimPrefix(raw, []byte(utf8Mark)); len(bytes.Trim(text, " \t")) == 0 {
				continue
			}
		}
		data, err := o.appendJSON(dst, text, line)
		if err != nil && p.mayBeWestern && !utf8.Valid(text) {
			if decoded, _, failure := transform.Bytes(&windows1252{options: o}, text); failure == nil {
				text = decoded
				data, err = o.appendJSON(dst, text, line)
			}
		}
		if err == nil {
			s.taken = raw
			return data, line, nil
		}
		if err := o.reject(line, raw, withCause(err, text)); err != nil {
			return nil, 0, err
		}
	}
}
