package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/annotate"
	"github.com/tidings/tidings/internal/notification"
)

const statusInterval = 500 * time.Millisecond

func readSwitch(query url.Values, name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(query.Get(name), "false"))
	if err != nil {
		return false, invalid("%q must be true or false", name)
	}
	return on, nil
}

// statusReports is what a stream needs in order to send status notices.
type statusReports struct {
	due  time.Time
	last []byte
}

// annotate gives the stream's matches annotations, and if it is of a pattern, adds status notices.
func (s *stream) annotate() {
	pattern := s.watch.Pattern()
	if s.annotations = annotate.NewMatches(pattern); !pattern.Plain() {
		s.status = new(statusReports)
	}
}

func (s *stream) reportStatus() error {
	if s.status == nil || time.Now().Before(s.status.due) {
		return nil
	}
	if notice := s.statusNotice(nil); notice != nil {
		return s.send(notice)
	}
	return nil
}

// statusNotice returns nil if nothing has changed. next is the notification that it goes before, if any.
func (s *stream) statusNotice(next *notification.Notification) []byte {
	s.status.due = time.Now().Add(statusInterval)
	status := s.watch.Status()
	if next != nil && next.Kind == notification.End { // the feed has gone, and its counts with it
		status.Late, status.Unreadable, status.Future = next.Late, next.Unreadable, next.Future
	}
	text, _ := json.Marshal(status) // its numbers are finite, and its times within the years that JSON allows
	if bytes.Equal(text, s.status.last) {
		return nil
	}
	s.status.last = text
	return s.end(append(append(append(s.begin(nil, nil), `{"kind":"status","pattern":`...), text...), '}'))
}
