package relay

import (
	"crypto/tls"
	"net"
	"net/http"
	"strings"
)

// entranceHeader is believed only on a connection from a member, and a member never passes on a client's.
const entranceHeader = "Tidings-Entrance"

// An Entrance is what a holder needs to know of the member that a client called.
type Entrance struct {
	// Remote: other machines can reach it. Guarded: it is set up to ask for tokens.
	Remote, Guarded bool
}

func (e Entrance) describe(secure bool) string {
	words := "member"
	if secure {
		words += " tls"
	}
	if e.Remote {
		words += " remote"
	}
	if e.Guarded {
		words += " guarded"
	}
	return words
}

// Passed reports whether a request came from another member. It goes by the
// connection, so no client can claim it.
func Passed(r *http.Request) bool {
	address, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return ok && address.Network() == "tunnel"
}

// Receive makes a request that was Passed look as it did to the first member, which it describes.
func Receive(r *http.Request) Entrance {
	words := r.Header.Get(entranceHeader)
	r.Header.Del(entranceHeader)
	if strings.Contains(words, " tls") {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	return Entrance{Remote: strings.Contains(words, " remote"), Guarded: strings.Contains(words, " guarded")}
}

// refuseNotHeld stands in for a second hop. No route answers with this status.
func refuseNotHeld(w http.ResponseWriter) {
	w.Header().Set("Connection", "close")
	w.WriteHeader(http.StatusMisdirectedRequest)
}
