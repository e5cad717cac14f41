package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tidings/tidings/internal/notification"
)

var noSniff = []string{"nosniff"}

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

// beginNotifications starts an object with a list of notifications, in the
// spare room of buffer, and leaves it open for further fields.
func beginNotifications(buffer *bytes.Buffer, list []notification.Notification) []byte {
	size := 256
	for i := range list {
		size += list[i].Size()
	}
	buffer.Grow(size)
	text := append(buffer.AvailableBuffer(), `{"notifications":[`...)
	var encoder notification.Encoder
	for i := range list {
		if i > 0 {
			text = append(text, ',')
		}
		text = encoder.Append(text, &list[i])
	}
	return append(text, ']')
}
