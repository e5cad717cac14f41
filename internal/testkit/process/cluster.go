package process

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// URLs returns what a client of all these brokers is given.
func URLs(brokers []*Broker) string {
	var urls []string
	for _, b := range brokers {
		urls = append(urls, b.URL)
	}
	return strings.Join(urls, ",")
}

// ServeCluster starts the members a, b and c, in folders of those names under dir.
func (b Binary) ServeCluster(t testing.TB, dir string, flags ...string) (members []*Broker) {
	t.Helper()
	members = b.NewCluster(t, dir, flags...)
	StartCluster(members)
	return members
}

// NewCluster is ServeCluster without the start.
func (b Binary) NewCluster(t testing.TB, dir string, flags ...string) (members []*Broker) {
	peers := []string{FreeAddress(), FreeAddress(), FreeAddress()}
	for i, name := range []string{"a", "b", "c"} {
		members = append(members, b.newMember(t, filepath.Join(dir, name), name, peers[i], strings.Join(peers, ","), flags))
	}
	return members
}

// NewFourth returns the member d, which joins that one's cluster once it is started, and holds no space at first.
func (b *Broker) NewFourth(flags ...string) *Broker {
	own := FreeAddress()
	return b.Binary.newMember(b.t, "", "d", own, own+","+b.Flags[slices.Index(b.Flags, "--peers")+1], flags)
}

func (b Binary) newMember(t testing.TB, dir, name, address, peers string, flags []string) *Broker {
	return b.NewBroker(t, dir, append([]string{"--node", name, "--cluster-listen", address, "--peers", peers, "--cluster-secret", "open sesame"}, flags...)...)
}

// StartCluster runs the members together, and returns when all of them serve.
func StartCluster(members []*Broker) {
	for _, member := range members {
		member.Launch()
	}
	for _, member := range members {
		member.awaitReady()
		member.AwaitServing()
	}
}

// AwaitServing is for a member, which gives its address before it has caught up.
func (b *Broker) AwaitServing() {
	b.t.Helper()
	testkit.Eventually(b.t, "a member to serve", func() bool { return b.Ready(b.t.Context()) == nil })
}
