package input

import (
	"bytes"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/publication"
)

func isInstant(text string) bool {
	_, ok := publication.TextValue(text).Instant()
	return ok
}

// appendRespelled copies a publication with Dates and Zone applied to each text
// in it, at any depth.
func (o *Options) appendRespelled(dst, data []byte) ([]byte, error) {
	const shortest, longest = len(`"1/2/26"`), 64
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			if dst = append(dst, data...); len(dst) > publication.MaxBytes {
				return nil, publication.ErrTooLarge
			}
			return dst, nil
		}
		end, escaped := publication.SkipString(data, start)
		before, quoted := data[:start], data[start:end]
		if data = data[end:]; data[0] == ':' || len(quoted) < shortest || len(quoted) > longest {
			dst = append(append(dst, before...), quoted...)
			continue
		}
		text := view(quoted[1 : len(quoted)-1])
		if escaped { // PHP writes 01\/02\/2026
			text = string(publication.DecodeString(quoted, nil))
		}
		date, err := o.respellDate(text)
		if err != nil {
			return nil, err
		}
		dst = append(dst, before...)
		if t, ok := o.inZone(date); ok {
			dst = append(t.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
		} else if date != text {
			dst = publication.AppendString(dst, date)
		} else {
			dst = append(dst, quoted...)
		}
	}
}

func (o *Options) respellDate(text string) (string, error) {
	date, err := o.Dates.respell(text)
	o.tally.usedDates = o.tally.usedDates || date != text
	return date, err
}

// elsewhere is any zone but UTC: a time that has its own reads the same in both.
var elsewhere = time.FixedZone("", 3600)

// inZone reads a date with a time of day and no zone. A date alone is left as the day that it names.
func (o *Options) inZone(text string) (time.Time, bool) {
	if o.Zone == nil || !strings.ContainsAny(text, ":T") {
		return time.Time{}, false
	}
	value := publication.TextValue(text)
	asUTC, ok := value.Instant()
	if !ok {
		return time.Time{}, false
	}
	if other, _ := value.InstantIn(elsewhere); other.Equal(asUTC) {
		return time.Time{}, false
	}
	t, _ := value.InstantIn(o.Zone)
	o.tally.usedZone = true
	if _, offset := t.In(o.Zone).Zone(); offset%60 != 0 { // local mean time, which RFC 3339 cannot spell
		return t, t.Year() >= 0
	}
	return t.In(o.Zone), true
}
