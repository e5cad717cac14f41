package input

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// measureObject buffers the JSON object at the start of the source, and returns
// its length. It leaves judging to the validator, but stops at a sign that the
// object was cut short, so that the error is about it and not about the next.
func measureObject(s *source) (int, error) {
	var (
		depth, i, lastMark int
		inString           bool
	)
	for {
		text := s.unread()
		for ; i < len(text); i++ {
			b := text[i]
			switch {
			case inString:
				if b == '\n' || b == '\r' {
					return i + 1, nil
				}
				if b == '\\' {
					i++
				}
				inString = b != '"'
			case b <= ' ':
				continue
			case b == '"':
				inString = true
			case b == '{' || b == '[':
				if i > 0 && text[i-1] < ' ' && !startsValue(text[lastMark], depth) {
					return lastMark + 1, nil
				}
				depth++
			case b == '}' || b == ']':
				if depth--; depth == 0 {
					return i + 1, nil
				}
			}
			lastMark = min(i, len(text)-1)
		}
		if err := s.more(); ended(err) {
			return lastMark + 1, nil
		} else if err != nil {
			return 0, err
		}
	}
}

// isClosed reports whether measureObject came to the object's own end.
func isClosed(object []byte) bool {
	depth := 0
	for text := view(object); text != ""; {
		switch text[0] {
		case '"':
			var closed bool
			if _, text, closed = cutQuoted(text); !closed {
				return false
			}
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		text = text[1:]
	}
	return depth == 0
}

// startsValue reports whether a value may follow a mark, at a depth in an object.
func startsValue(mark byte, depth int) bool {
	return mark == ':' || mark == '[' || mark == ',' && depth > 1
}

// takeScalar consumes a JSON string, number or word. The result is valid until
// the source next reads.
func takeScalar(s *source) ([]byte, error) {
	length, err := measureScalar(s)
	if err != nil {
		return nil, err
	}
	raw := s.unread()[:length]
	if !json.Valid(raw) {
		return nil, fmt.Errorf("expected a JSON value, found %.20q", raw)
	}
	s.consumeInLine(length)
	return raw, nil
}

func measureScalar(s *source) (int, error) {
	quoted := s.unread()[0] == '"'
	for i := 1; ; {
		for text := s.unread(); i < len(text); i++ {
			switch b := text[i]; {
			case quoted && b == '\\':
				i++
			case quoted && (b == '"' || b < ' '):
				return i + 1, nil
			case !quoted && (b <= ' ' || bytes.IndexByte([]byte(",]}"), b) >= 0):
				return i, nil
			}
		}
		if err := s.more(); ended(err) {
			return len(s.unread()), nil
		} else if err != nil {
			return 0, err
		}
	}
}
