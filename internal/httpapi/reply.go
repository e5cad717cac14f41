package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/notification"
)

// wholeReplyBytes is about the most of a list of notifications that is encoded at once.
const wholeReplyBytes = 1 << 20

// notificationsAhead is how long before its turn a notification is fetched.
const notificationsAhead = 8

var noSniff = []string{"nosniff"}

// setType begins a reply whose length is not known.
func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header()["X-Content-Type-Options"] = noSniff
}

func setContent(w http.ResponseWriter, contentType string, length int) {
	values := []string{contentType, strconv.Itoa(length)}
	header := w.Header()
	header["Content-Type"], header["Content-Length"] = values[:1:1], values[1:]
	header["X-Content-Type-Options"] = noSniff
}

// marshal leaves the < and > of filters readable.
func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func (a *api) reply(w http.ResponseWriter, status int, value any) error {
	body, err := marshal(value)
	if err == nil {
		a.replyEncoded(w, status, body)
	}
	return err
}

func (a *api) replyEncoded(w http.ResponseWriter, status int, body []byte) {
	setContent(w, typeJSON, len(body))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has gone
}

// replyPulled is replyList for a pull.
func replyPulled(w http.ResponseWriter, r *http.Request, list *notification.List, rest []byte) {
	encoder, briefs := notification.BriefEncoder{Space: list.Space}, list.Briefs
	replyList(w, r, briefs, (*notification.Brief).Size, rest, func(text []byte, i int) []byte {
		if ahead := i + notificationsAhead; ahead < len(briefs) {
			briefs[ahead].Fetch()
		}
		return encoder.Append(text, &briefs[i])
	})
}

// replyList answers with a list of notifications, and the further fields
// in rest, each after a comma. A long list is encoded as it is sent.
func replyList[N any](w http.ResponseWriter, r *http.Request, list []N, sizeOf func(*N) int, rest []byte, encode func(text []byte, i int) []byte) {
	size := 0
	for i := range list {
		size += sizeOf(&list[i])
	}
	limit.Replying(r.Context(), size)
	buffer := newBuffer()
	defer recycle(buffer)
	buffer.Grow(min(size, wholeReplyBytes) + len(rest) + 64)
	text, whole := append(buffer.AvailableBuffer(), `{"notifications":[`...), true
	for i := range list {
		if i > 0 {
			text = append(text, ',')
		}
		if len(text)+sizeOf(&list[i]) > wholeReplyBytes {
			setType(w, typeJSON)
			if _, err := w.Write(text); err != nil {
				return // the client has gone
			}
			text, whole = text[:0], false
		}
		text = encode(text, i)
	}
	if text = append(append(append(text, ']'), rest...), "}\n"...); whole {
		setContent(w, typeJSON, len(text))
	}
	_, _ = w.Write(text) // the client has gone
}
