package process

import (
	"path/filepath"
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
	peers := []string{FreeAddress(), FreeAddress(), FreeAddress()}
	for i, name := range []string{"a", "b", "c"} {
		member := b.NewBroker(t, filepath.Join(dir, name), append([]string{
			"--node", name, "--cluster-listen", peers[i], "--peers", strings.Join(peers, ","), "--cluster-secret", "open sesame",
		}, flags...)...)
		member.Launch()
		members = append(members, member)
	}
	for _, member := range members {
		member.awaitReady()
		testkit.Eventually(t, "a member to serve", func() bool { return member.Ready(t.Context()) == nil })
	}
	return members
}
