// Package notification holds what consumers receive, and its JSON form.
package notification

import (
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Kind tells a match from the notices.
type Kind string

// The kinds.
const (
	Match    Kind = "match"
	Gap      Kind = "gap"
	End      Kind = "end"
	CaughtUp Kind = "caught-up"
)

// A Notification is a match or a notice. Times are Unix nanoseconds. The
// slices belong to the broker and must not be changed.
type Notification struct {
	Subscription   string
	SubscriptionID string
	Kind           Kind
	Seq            uint64
	Version        uint32
	// Labels is a JSON object of those that the version had, or empty.
	Labels string
	// Position is the last publication seen when the match completed, and Time
	// the log time then.
	Position uint64
	Time     int64
	// MatchTime is the match's own time; 0 if that is Time.
	MatchTime int64
	Events    []publication.Event
	// Variables is a JSON object, or nil.
	Variables []byte
	// Values is a JSON object of an aggregate's measures, and otherwise nil.
	Values []byte
	// Unheard names, in order, the sites that were out of reach during the window
	// of an absence or an aggregate that the clock completed.
	Unheard []string

	// A gap stands for FirstSeq to Seq, and for the positions it names.
	Reason                      string
	FirstSeq                    uint64
	FirstPosition, LastPosition uint64
	// Site is set in a gap for what another site could not pass on.
	Site string

	// An end, and a gap that "by" caused, count the publications that were left out for their event time.
	Late, Unreadable, Future uint64

	Attempt int
	// RedriveOf is the seq that the notification had as a dead letter.
	RedriveOf uint64
	// Replay: a replay found it in the past. Test: it was made up to try an endpoint, and has no seq.
	Replay, Test bool
	// Numbering is set for a webhook, and is 0 unless a restore or a cut may have
	// given this seq to another notification too. It then tells the two apart.
	Numbering uint64
	// Error is why a dead letter's last attempt failed.
	Error string
	// Cursor resumes a watch after this notification.
	Cursor string
}

// Resent reports whether an entry queued n, and not the publication at its position.
func (n *Notification) Resent() bool { return n.RedriveOf != 0 || n.Replay }

// Size estimates the length of the JSON form.
func (n *Notification) Size() int {
	size := 256 + len(n.Subscription) + len(n.Labels) + len(n.Variables) + len(n.Values)
	for _, site := range n.Unheard {
		size += len(site) + 3
	}
	for i := range n.Events {
		size += 80 + len(n.Events[i].Data) + len(n.Events[i].Origin)
	}
	return size
}

// Fetch starts to bring what Append will read into the processor's cache.
func (n *Notification) Fetch() {
	const usualBytes = 256
	if prefetch.Text(n.Subscription); len(n.Events) > 0 {
		prefetch.Slice(n.Events[0].Data, usualBytes)
	}
}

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
	dst = appendText(e.appendFields(appendHead(dst, n), n), `"cursor":`, n.Cursor)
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
	dst = appendText(dst, `"subscription_id":`, n.SubscriptionID)
	if n.Kind == Match {
		return append(dst, `"kind":"match",`...)
	}
	return appendText(dst, `"kind":`, string(n.Kind))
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

func (e *Encoder) appendPlace(dst []byte, position uint64, logTime int64) []byte {
	if logTime != e.lastTime || e.timeText == nil {
		e.lastTime, e.timeText = logTime, append(appendTime(append(slices.Grow(e.timeText[:0], 48), `,"time":"`...), logTime), `",`...)
	}
	if position != e.lastPosition || e.placeText == nil {
		e.lastPosition, e.placeText = position, strconv.AppendUint(append(slices.Grow(e.placeText[:0], 32), `"position":`...), position, 10)
	}
	return append(append(dst, e.placeText...), e.timeText...)
}

func appendTime(dst []byte, nanos int64) []byte {
	return time.Unix(0, nanos).UTC().AppendFormat(dst, time.RFC3339Nano)
}

// appendCount leaves a zero out.
func appendCount(dst []byte, key string, value uint64) []byte {
	if value == 0 {
		return dst
	}
	if value < 10 {
		return append(append(dst, key...), '0'+byte(value), ',')
	}
	return append(strconv.AppendUint(append(dst, key...), value, 10), ',')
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
	dst = append(append(dst, key...), '"')
	for i := range len(value) {
		if !isPlain[value[i]] {
			return append(appendEscaped(append(dst, value[:i]...), value[i:]), `",`...)
		}
	}
	return append(append(dst, value...), `",`...)
}

func appendEscaped(dst []byte, text string) []byte {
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
