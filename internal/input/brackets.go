package input

import (
	"bytes"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// A bracketParser reads a publication a line, but joins consecutive lines of one
// pair each until a blank line, a ";" or a repeated name.
type bracketParser struct {
	source  *source
	options *Options
	mixed   bool               // a line that begins with "{" is JSON
	pairs   []publication.Pair // of the line being read

	joined      []publication.Pair
	joinedNames map[string]bool
	joinedBytes int
	joinedLine  int
}

func (p *bracketParser) next(dst []byte) ([]byte, int, error) {
	s := p.source
	for {
		raw, length, err := p.options.peekLine(s)
		text := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte(utf8Mark)))
		blank := len(text) == 0 || string(text) == ";"
		isJSON := p.mixed && !blank && text[0] == '{'
		switch {
		case (blank || isJSON) && len(p.joined) > 0 && (err == nil || ended(err)):
			return p.takeJoined(dst)
		case err != nil:
			return nil, 0, err
		case isJSON:
			return nil, 0, errOtherFormat
		case blank:
			s.consume(length)
			continue
		}
		var closed bool
		if p.pairs, closed, err = publication.ParsePairs(p.pairs[:0], view(text)); err != nil {
			if err := p.options.reject(s.line, raw, err); err != nil {
				return nil, 0, err
			}
			s.consume(length)
			continue
		}
		if len(p.joined) > 0 && (len(p.pairs) > 1 || p.joinedNames[p.pairs[0].Name]) {
			return p.takeJoined(dst)
		}
		if len(p.pairs) > 1 {
			line := s.line
			data, err := publication.AppendPairs(dst, p.pairs)
			if s.consume(length); err == nil {
				s.taken = raw
				return data, line, nil
			}
			if err := p.options.reject(line, raw, err); err != nil {
				return nil, 0, err
			}
			continue
		}
		p.join(p.pairs[0])
		if s.consume(length); closed || p.joinedBytes > publication.MaxBytes {
			return p.takeJoined(dst)
		}
	}
}

func (p *bracketParser) join(pair publication.Pair) {
	if p.joinedNames == nil {
		p.joinedNames = map[string]bool{}
	}
	if len(p.joined) == 0 {
		p.joinedLine = p.source.line
	}
	pair.Name, pair.Value = strings.Clone(pair.Name), strings.Clone(pair.Value)
	p.joined, p.joinedNames[pair.Name] = append(p.joined, pair), true
	p.joinedBytes += len(pair.Name) + len(pair.Value)
}

func (p *bracketParser) takeJoined(dst []byte) ([]byte, int, error) {
	data, err := publication.AppendPairs(dst, p.joined)
	if err != nil {
		return nil, 0, atLine(p.joinedLine, err)
	}
	clear(p.joinedNames)
	p.joined, p.joinedBytes = p.joined[:0], 0
	return data, p.joinedLine, nil
}
