package notification

import (
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/origin"
)

// An Encoder writes notifications as JSON. It is written by hand because it is
// on the path of every delivery, and publications must pass through unchanged.
// The zero Encoder is ready to use.
type Encoder struct {
	// Neighbours mostly share a log time, which is slow to format, and a match
	// mostly shares its place with its last publication.
	lastTime            int64
	lastPosition        uint64
	timeText, placeText []byte
	// head starts every match of the watch that has the id headOf.
	head   []byte
	headOf string
	// source is that of the last forwarded publication, and sourceTimeText its time.
	source         origin.Source
	sourceTimeText []byte
}

// Append appends n as one line of JSON, without the line's end.
func (e *Encoder) Append(dst []byte, n *Notification) []byte {
	return e.appendAfterHead(appendHead(dst, n), n)
}

func (e *Encoder) appendAfterHead(dst []byte, n *Notification) []byte {
	dst = appendText(e.appendFields(dst, n), `"cursor":`, n.Cursor)
	dst[len(dst)-1] = '}' // in place of the last comma
	return dst
}

// AppendWatched is Append for a watch, whose cursor comes apart and needs no escapes.
func (e *Encoder) AppendWatched(dst []byte, n *Notification, cursor []byte) []byte {
	if n.Kind != Match {
		dst = appendHead(dst, n)
	} else {
		if e.head == nil || e.headOf != n.SubscriptionID {
			e.head, e.headOf = appendHead(e.head[:0], n), n.SubscriptionID
		}
		dst = append(dst, e.head...)
	}
	return append(append(append(e.appendFields(dst, n), `"cursor":"`...), cursor...), `"}`...)
}

func appendHead(dst []byte, n *Notification) []byte {
	dst = appendText(append(dst, '{'), `"subscription":`, n.Subscription)
	return appendKind(appendText(dst, `"subscription_id":`, n.SubscriptionID), n.Kind)
}

func appendKind(dst []byte, kind Kind) []byte {
	if kind == Match {
		return append(dst, `"kind":"match",`...)
	}
	return appendText(dst, `"kind":`, string(kind))
}

// appendFields appends what lies between the head and the cursor.
func (e *Encoder) appendFields(dst []byte, n *Notification) []byte {
	dst = appendCount(dst, `"seq":`, n.Seq)
	dst = appendCount(dst, `"version":`, uint64(n.Version))
	if n.Labels != "" {
		dst = append(append(append(dst, `"labels":`...), n.Labels...), ',')
	}
	dst = e.appendPlace(dst, n.Position, n.Time)
	if n.MatchTime != 0 && n.MatchTime != n.Time {
		dst = append(appendTime(append(dst, `"match_time":"`...), n.MatchTime), `",`...)
	}
	if n.Kind == Match {
		dst = e.appendMatch(dst, n)
	} else {
		dst = appendNotice(dst, n)
	}
	dst = appendCount(dst, `"attempt":`, uint64(n.Attempt))
	dst = appendCount(dst, `"redrive_of":`, n.RedriveOf)
	if n.Replay {
		dst = append(dst, `"replay":true,`...)
	}
	if n.Test {
		dst = append(dst, `"test":true,`...)
	}
	return appendText(dst, `"error":`, n.Error)
}

func (e *Encoder) appendMatch(dst []byte, n *Notification) []byte {
	dst = append(dst, `"publications":[`...)
	for i := range n.Events {
		if i > 0 {
			dst = append(dst, ',')
		}
		event := &n.Events[i]
		dst = e.appendPlace(append(dst, '{'), event.Position, event.Time)
		if len(event.Origin) > 0 {
			dst = e.appendOrigin(dst, event.Origin)
		}
		dst = append(append(append(dst, `"data":`...), event.Data...), '}')
	}
	if n.Variables == nil {
		dst = append(dst, `],"variables":{},`...)
	} else {
		dst = append(append(append(dst, `],"variables":`...), n.Variables...), ',')
	}
	if n.Values != nil {
		dst = append(append(append(dst, `"values":`...), n.Values...), ',')
	}
	if len(n.Unheard) > 0 {
		dst = append(dst, `"unheard":[`...)
		for _, site := range n.Unheard {
			dst = appendText(dst, "", site)
		}
		dst = append(dst[:len(dst)-1], "],"...)
	}
	return dst
}

// appendOrigin appends nothing for a publication of this site's own.
func (e *Encoder) appendOrigin(dst, stored []byte) []byte {
	source, _ := origin.SourceOf(stored, e.source)
	if source.Site == "" {
		return dst
	}
	if source.Time != e.source.Time || e.sourceTimeText == nil {
		e.sourceTimeText = appendTime(e.sourceTimeText[:0], source.Time)
	}
	e.source = source
	dst = appendCount(appendText(dst, `"origin":{"site":`, source.Site), `"position":`, source.Position)
	return append(append(append(dst, `"time":"`...), e.sourceTimeText...), `"},`...)
}

func appendNotice(dst []byte, n *Notification) []byte {
	dst = appendText(dst, `"reason":`, n.Reason)
	dst = appendText(dst, `"site":`, n.Site)
	dst = appendCount(dst, `"first_seq":`, n.FirstSeq)
	dst = appendCount(dst, `"first_position":`, n.FirstPosition)
	dst = appendCount(dst, `"last_position":`, n.LastPosition)
	dst = appendCount(dst, `"late":`, n.Late)
	dst = appendCount(dst, `"unreadable":`, n.Unreadable)
	return appendCount(dst, `"future":`, n.Future)
}

func (e *Encoder) timeField(logTime int64) []byte {
	if logTime != e.lastTime || e.timeText == nil {
		e.setTime(logTime)
	}
	return e.timeText
}

func (e *Encoder) setTime(logTime int64) {
	e.lastTime, e.timeText = logTime, append(appendTime(append(slices.Grow(e.timeText[:0], 48), `,"time":"`...), logTime), `",`...)
}

func (e *Encoder) appendPlace(dst []byte, position uint64, logTime int64) []byte {
	if position != e.lastPosition || e.placeText == nil {
		e.lastPosition, e.placeText = position, strconv.AppendUint(append(slices.Grow(e.placeText[:0], 32), `"position":`...), position, 10)
	}
	return append(append(dst, e.placeText...), e.timeField(logTime)...)
}

func appendTime(dst []byte, nanos int64) []byte {
	return time.Unix(0, nanos).UTC().AppendFormat(dst, time.RFC3339Nano)
}

// appendCount leaves a zero out.
func appendCount(dst []byte, key string, value uint64) []byte {
	if value == 0 {
		return dst
	}
	return append(appendUint(append(dst, key...), value), ',')
}

func appendUint(dst []byte, value uint64) []byte {
	if value < 10 {
		return append(dst, '0'+byte(value))
	}
	return strconv.AppendUint(dst, value, 10)
}

var isPlain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// appendText leaves empty text out.
func appendText(dst []byte, key, value string) []byte {
	if value == "" {
		return dst
	}
	return append(appendEscaped(append(append(dst, key...), '"'), value), `",`...)
}

func appendEscaped(dst []byte, text string) []byte {
	for i := range len(text) {
		if !isPlain[text[i]] {
			return appendEscapedRunes(append(dst, text[:i]...), text[i:])
		}
	}
	return append(dst, text...)
}

func appendEscapedRunes(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ' || r >= 0x7f && r < 0xa0:
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
