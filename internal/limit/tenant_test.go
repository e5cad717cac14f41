package limit

import (
	"fmt"
	"net/http"
	"testing"
)

// fillStreams gives a tenant streams until one is refused, and returns how many it got.
func (f fixture) fillStreams(t Tenant) (count int) {
	for ; ; count++ {
		place, _ := f.PlaceStream()
		if place.Excess || place.Assign(t) != nil {
			place.Free()
			return count
		}
		f.t.Cleanup(place.Free)
	}
}

// ask returns the reply to a request of a token. A GET is taken to last.
func (p *peer) ask(method, space, token string) (status int, closes bool) {
	p.send(fmt.Sprintf("%s /0 HTTP/1.1\r\nHost: %s\r\nToken: %s\r\n\r\n", method, space, token))
	reply, err := http.ReadResponse(p.in, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode, reply.Close
}

func TestATokenLeavesConnectionsForItsSpaceAndASpaceForOthers(t *testing.T) {
	f := start(t, Options{})
	for _, c := range []struct {
		tenant Tenant
		want   int
	}{
		{Tenant{Space: "a", Secret: "first"}, 10_546},
		{Tenant{Space: "a", Secret: "second"}, 352},
		{Tenant{Space: "a", Secret: "third"}, 0},
		{Tenant{Space: "b", Secret: "first"}, 330},
		{Tenant{Space: "c"}, 21},
	} {
		if got := f.fillStreams(c.tenant); got != c.want {
			t.Errorf("%+v gets %d streams, want %d", c.tenant, got, c.want)
		}
	}
	if status, _ := f.dial().ask(http.MethodGet, "d", "first"); status != http.StatusOK {
		t.Errorf("with no stream left, a new tenant's lasting request gets %d", status)
	}
}

func TestAnExemptTenantMayHaveEveryStream(t *testing.T) {
	if got := start(t, Options{}).fillStreams(Tenant{Space: "a", Exempt: true}); got != DefaultConnections-DefaultConnections/keptForHTTP {
		t.Errorf("it gets %d", got)
	}
}

func TestSharesOfConnectionsFollowMemory(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	f.leaveRoom(streamPercent, 160*connectionBytes)
	if got := f.fillStreams(Tenant{Space: "a", Secret: "first"}); got != 150 {
		t.Errorf("a token gets %d of the 160 streams that fit", got)
	}
}

func TestATokenLeavesSomeOfItsSpacesMemoryForLastingRequests(t *testing.T) {
	f := start(t, Options{MemoryBytes: minMemoryBytes})
	first, second := Tenant{Space: "a", Secret: "first"}, Tenant{Space: "a", Secret: "second"}
	pass := func(t Tenant) error {
		place := f.place()
		if err := place.Assign(t); err != nil {
			return err
		}
		return place.Passing(t.Space)
	}
	count := 0
	for pass(first) == nil {
		count++
	}
	if err := pass(second); err != nil || count < 2000 {
		t.Errorf("the first token gets %d, and the second %v", count, err)
	}
}

func TestATenantWithItsShareIsServedButKeepsNoMoreConnections(t *testing.T) {
	f := start(t, Options{})
	f.fillStreams(Tenant{Space: "a", Secret: "full"})
	for _, c := range []struct {
		method, token string
		status        int
		closes        bool
	}{
		{http.MethodPost, "full", http.StatusOK, true},
		{http.MethodGet, "full", http.StatusTooManyRequests, true},
		{http.MethodGet, "other", http.StatusOK, false},
	} {
		if status, closes := f.dial().ask(c.method, "a", c.token); status != c.status || closes != c.closes {
			t.Errorf("%+v gets %d, and closing is %t", c, status, closes)
		}
	}
}

func TestAConnectionCountsForWhoeverUsedItLast(t *testing.T) {
	f := start(t, Options{})
	p := f.dial()
	p.ask(http.MethodPost, "a", "first")
	p.ask(http.MethodPost, "b", "second")
	f.census.mu.Lock()
	defer f.census.mu.Unlock()
	if last := (Tenant{Space: "b", Secret: "second"}).keys(); len(f.census.counts) != 2 || f.census.counts[last.space] != 1 || f.census.counts[last.token] != 1 {
		t.Errorf("the counts are %v", f.census.counts)
	}
}
