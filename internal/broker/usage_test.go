package broker

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/access"
)

func TestARateAllowsASecondsWorthAndLendsForALargeBatch(t *testing.T) {
	_, value, err := access.Mint(DefaultSpace, access.Record{Grant: access.Grant{Name: "a", Scopes: []string{}, Limits: access.Limits{PublicationsPerSecond: 8}}})
	if err != nil {
		t.Fatal(err)
	}
	var (
		table access.Table
		u     usage
	)
	table.Set("a", value, 0)
	for i, step := range []struct {
		at    time.Duration
		count int
		wait  time.Duration
	}{
		{0, 6, 0}, {0, 2, 0}, {0, 1, 125 * time.Millisecond}, {0, 80, time.Second},
		{time.Second, 80, 0}, {2 * time.Second, 4, 8500 * time.Millisecond}, {10500 * time.Millisecond, 4, 0},
		{time.Hour, 8, 0}, {time.Hour, 8, time.Second},
	} {
		if wait := u.chargePublications(table.Named("a"), step.count, time.Unix(0, 0).Add(step.at)); wait != step.wait {
			t.Errorf("step %d: the wait is %s, want %s", i, wait, step.wait)
		}
	}
}
