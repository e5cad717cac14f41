package input

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// open unpacks and decodes the source, and returns the parser of its format.
func open(s *source, o *Options) (parser, error) {
	if err := unpack(s, o); err != nil {
		return nil, err
	}
	declared, err := decodeDeclared(s, o)
	if err != nil {
		return nil, err
	}
	format := o.Format
	if format == Sniff {
		if format, err = sniff(s, o); err != nil {
			return nil, err
		}
	}
	isJSON := format == JSON || format == JSONLines
	if o.Records != "" && !isJSON {
		return nil, errors.New("--records names an array inside JSON, and this input is not JSON")
	}
	settled := declared || isJSON && o.StrictJSON || s.err != nil && utf8.Valid(s.unread())
	if !settled {
		s.attach(newGuessingReader(s.detach(), o))
	}
	switch {
	case format == JSONLines && o.Records == "":
		return jsonLines{s}, nil
	case isJSON:
		return newJSONParser(s, o.Records), nil
	case format == Brackets:
		return &bracketParser{source: s}, nil
	}
	return newCSVParser(s, o)
}

// sniff tells the format from the first marks, and reads no further than it
// must, since the source may be a pipe that is written slowly.
func sniff(s *source, o *Options) (Format, error) {
	first, at := peekMark(s, 0)
	switch {
	case o.Delimiter != 0 || o.HeaderLine != 0:
		return CSV, nil
	case at < 0 || first == '{':
		return JSON, nil
	case first == '<' && isXML(s):
		return 0, errors.New("this is XML or HTML; publications are JSON, CSV or bracket text")
	case first != '[':
		return CSV, nil
	}
	second, at := peekMark(s, at+1)
	if at < 0 || second == '{' || second == '[' || second == ']' {
		return JSON, nil
	}
	// [1, 2] could be a pair, but is far more likely an array of the wrong things.
	if first, _, _ := bytes.Cut(s.peek(at + 2)[at:], []byte(",")); isJSONScalar(first) {
		return JSON, nil
	}
	return Brackets, nil
}

// peekMark returns the first byte from an offset on that is not white space, and
// its offset, or -1.
func peekMark(s *source, from int) (byte, int) {
	for i := from; i < len(s.peek(i+1)); i++ {
		if b := s.unread()[i]; !isSpace(b) {
			return b, i
		}
	}
	return 0, -1
}

func isJSONScalar(text []byte) bool {
	text = bytes.TrimRight(text, "] \t\r\n")
	return string(text) == "null" || len(text) > 0 && len(bytes.Trim(text, "-.0123456789")) == 0
}

func isXML(s *source) bool {
	line, _, err := s.peekLine()
	return err == nil && bytes.HasSuffix(bytes.TrimSpace(line), []byte(">"))
}
