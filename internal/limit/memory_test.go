package limit

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// leaveRoom pretends that other connections have taken all but so much of one percentage.
func (f fixture) leaveRoom(percent, bytes int64) {
	taken := f.roomBytes(percent) - bytes
	f.account.extraBytes.Add(taken)
	f.t.Cleanup(func() { f.account.extraBytes.Add(-taken) })
}

// fill starts requests of a space that wait, until one is refused.
func (f fixture) fill(space, method string) (waiting []*peer) {
	for refused := f.account.refusals.Load(); ; {
		before := f.heldBy(payer{space, method == http.MethodGet})
		p := f.dial().send(fmt.Sprintf("%s /?1h HTTP/1.1\r\nHost: %s\r\n\r\n", method, space))
		testkit.Eventually(f.t, "a decision", func() bool {
			return f.account.refusals.Load() > refused || f.heldBy(payer{space, method == http.MethodGet}) > before
		})
		if f.account.refusals.Load() > refused {
			f.hangUp(p.want(http.StatusTooManyRequests))
			return waiting
		}
		waiting = append(waiting, p)
	}
}

func (f fixture) heldBy(p payer) int64 {
	f.account.mu.Lock()
	defer f.account.mu.Unlock()
	return f.account.byPayer[p]
}

func (f fixture) hangUp(peers ...*peer) {
	left := f.served.Load() - int64(len(peers))
	for _, p := range peers {
		_ = p.Close()
	}
	testkit.Eventually(f.t, "the connections to end", func() bool { return f.served.Load() == left })
}

func (f fixture) place() Place {
	place, _ := f.PlaceStream()
	f.t.Cleanup(place.Free)
	return place
}

const waitingRequestBytes = connectionBytes + requestBytes

func TestASpacesLastingRequestsLeaveRoomForOthersAndForBriefOnes(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	f.leaveRoom(lastingPercent, 65*waitingRequestBytes)
	first := f.fill("a", http.MethodGet)
	if second := f.fill("b", http.MethodGet); len(first) != 56 || len(second) != 7 {
		t.Fatalf("the spaces have %d and %d, and not seven eighths of what was left", len(first), len(second))
	}
	f.dial().send("POST / HTTP/1.1\r\nHost: a\r\n\r\n").want(200)
	f.hangUp(first[:10]...)
	if len(f.fill("a", http.MethodGet)) == 0 {
		t.Error("those that ended left no room")
	}
}

func TestOpenConnectionsAreServedWhenMemoryAllowsNoMore(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	open := f.dial().post("/", 0, 0).want(200)
	f.leaveRoom(openPercent, -connectionBytes-requestBytes)
	f.dial().post("/", 0, 0).want(503).want(0)
	if place, found := f.PlaceStream(); !found || !place.Excess {
		t.Errorf("a stream gets %+v", place)
	} else {
		place.Free()
	}
	open.post("/", freeBytes, freeBytes).want(200)
}

func TestOneSpacesBriefRequestsLeaveRoomForOthers(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	other, crowd := f.dial().post("/", 0, 0).want(200), make([]*peer, 100)
	for i := range crowd {
		crowd[i] = f.dial().post("/", 0, 0).want(200)
	}
	f.leaveRoom(requestPercent, 50*requestBytes)
	for _, p := range crowd {
		p.send("POST /?1h HTTP/1.1\r\nHost: a\r\n\r\n")
	}
	testkit.Eventually(t, "every decision", func() bool {
		return f.heldBy(payer{space: "a"})/waitingRequestBytes+int64(f.account.refusals.Load()) == int64(len(crowd))
	})
	if f.account.refusals.Load() == 0 {
		t.Error("none was refused")
	}
	other.post("/", 0, 0).want(200)
}

func TestLongHeadersAreCutOffWhenMemoryIsShort(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	request := "POST / HTTP/1.1\r\nHost: x\r\nPadding: " + strings.Repeat("x", 3*headerRead) + "\r\n\r\n"
	p := f.dial().send(request).want(200)
	f.leaveRoom(requestPercent, -waitingRequestBytes)
	p.send(request).want(0)
}

func TestStreamsLeaveRoomForLastingRequests(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	f.leaveRoom(streamPercent, connectionBytes)
	for _, wantExcess := range []bool{false, true} {
		if place := f.place(); place.Excess != wantExcess {
			t.Errorf("a stream gets %+v", place)
		}
	}
	f.dial().send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").want(200)
}

func TestAConnectionCountsForMoreWithTLS(t *testing.T) {
	plain, secure := NewServer(nil, Options{}), NewServer(nil, Options{TLS: new(tls.Config)})
	plain.PlaceStream()
	secure.PlaceStream()
	if more := secure.connectionsBytes() - plain.connectionsBytes(); more != tlsBytes {
		t.Errorf("it counts for %d bytes more", more)
	}
}

func TestPassedStreamsCountAsLasting(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	first, second := f.place(), f.place()
	f.leaveRoom(lastingPercent, 2*passingBytes)
	if err := first.Passing("a"); err != nil {
		t.Fatal(err)
	}
	f.leaveRoom(lastingPercent, passingBytes)
	if second.Passing("a") == nil {
		t.Error("a space took the last of the room")
	}
}
