package webhook

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/httpconn"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

const (
	// A reply's body decides nothing. Its start is shown, and more is read only to keep the connection.
	mostReplyBytes = 64 << 10
	replyPatience  = 250 * time.Millisecond

	masked = "***"
	// shortestPart is the least of a secret that is masked by itself, such as a word of a header.
	shortestPart = 6
)

// readAnswer returns the start of a reply's body, as it may be shown.
func readAnswer(conn *httpconn.Conn, reply *http.Response, hook *subscription.Webhook) string {
	if reply.Body == http.NoBody || reply.StatusCode == http.StatusSwitchingProtocols {
		return ""
	}
	conn.SetDeadline(time.Now().Add(replyPatience))
	body, err := io.ReadAll(io.LimitReader(reply.Body, mostReplyBytes))
	return maskSecrets(string(body), err == nil && len(body) < mostReplyBytes, hook)
}

// maskSecrets returns the start of an answer, as valid text. Endpoints often echo
// a request, so whatever in it is secret is masked: also where that straddles the
// end of what is kept, or of an answer that is not whole.
func maskSecrets(answer string, whole bool, hook *subscription.Webhook) string {
	kept := answer[:min(len(answer), attempt.MaxAnswerBytes)]
	var hidden [attempt.MaxAnswerBytes]bool
	for _, secret := range secretsOf(hook) {
		for at := range len(kept) {
			if rest := answer[at:]; rest[0] == secret[0] && (strings.HasPrefix(rest, secret) || !whole && strings.HasPrefix(secret, rest)) {
				for i := at; i < min(at+len(secret), len(kept)); i++ {
					hidden[i] = true
				}
			}
		}
	}
	shown := make([]byte, 0, len(kept))
	for at, r := range kept { // which replaces what is not UTF-8
		next := masked
		if !hidden[at] {
			next = string(r)
		} else if at > 0 && hidden[at-1] {
			continue
		}
		if len(shown)+len(next) > attempt.MaxAnswerBytes || len(answer) > len(kept) && !utf8.FullRuneInString(kept[at:]) {
			break
		}
		shown = append(shown, next...)
	}
	return string(shown)
}

// secretsOf returns a webhook's secrets, in the spellings in which an endpoint may echo them. None is empty.
func secretsOf(hook *subscription.Webhook) (spellings []string) {
	secrets := []string{hook.Secret, strings.TrimPrefix(hook.Secret, secretPrefix), hook.OldSecret, strings.TrimPrefix(hook.OldSecret, secretPrefix)}
	if hook.Headers != "" {
		for _, value := range hook.Headers.Map() {
			secrets = append(secrets, strings.TrimSpace(value))
			for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" \t,;=\"", r) }) {
				if len(part) >= shortestPart && part != value && !strings.EqualFold(part, "bearer") {
					secrets = append(secrets, part)
				}
			}
		}
	}
	if strings.Contains(hook.URL, "@") {
		if u, err := url.Parse(hook.URL); err == nil && u.User != nil {
			password, _ := u.User.Password()
			secrets = append(secrets, u.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		}
	}
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		spellings = append(spellings, secret)
		if url.QueryEscape(secret) == secret {
			continue
		}
		forPages, _ := json.Marshal(secret) // text cannot fail
		quoted := publication.AppendString(nil, secret)
		inJSON := string(quoted[1 : len(quoted)-1])
		spellings = append(spellings, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), string(forPages[1:len(forPages)-1]),
			url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret))
	}
	return spellings
}

// isPublic reports whether anyone could have called a connection's other end.
func isPublic(remote net.Addr) bool {
	tcp, ok := remote.(*net.TCPAddr)
	if !ok {
		return false
	}
	address := tcp.AddrPort().Addr().WithZone("").Unmap()
	return address.IsValid() && reachOf(destination(address)) == public
}
