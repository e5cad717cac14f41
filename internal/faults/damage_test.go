//go:build linux

package faults

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A harm changes a block of the journal, given where the middle publication is in it.
type harm func(block []byte, middle int) []byte

func flipBit(block []byte, middle int) []byte {
	block[middle] ^= 1
	return block
}

func truncate(block []byte, middle int) []byte { return block[:middle] }

// harmJournal takes a node that has stopped with the items 1 to 20.
func (n *node) harmJournal(h harm) {
	blocks := must(filepath.Glob(filepath.Join(n.dir, "jetstream", "*", "streams", "journal-default", "msgs", "*.blk")))
	if len(blocks) != 1 {
		n.t.Fatalf("the journal has the blocks %q", blocks)
	}
	block := must(os.ReadFile(blocks[0]))
	middle := bytes.Index(block, []byte(`"id":10,`))
	if middle < 0 {
		n.t.Fatal("the block does not show the publication")
	}
	if err := os.WriteFile(blocks[0], h(block, middle), 0o600); err != nil {
		n.t.Fatal(err)
	}
}

var namedRange = regexp.MustCompile(`damaged at records \d+ to \d+`)

// verifyDamaged returns the range that verify names.
func verifyDamaged(t *testing.T, dir string) string {
	t.Helper()
	verify := process.Command("verify", "--data", dir)
	output, _ := verify.CombinedOutput() // the status is checked below
	if verify.ProcessState.ExitCode() != 1 || !namedRange.Match(output) {
		t.Fatalf("verify ended with %v: %s", verify.ProcessState, output)
	}
	return string(namedRange.Find(output))
}

func TestDamageStopsANodeLoudly(t *testing.T) {
	t.Parallel()
	// Records 1 and 2 are the broker's start and its level, so the tenth publication is record 12.
	for name, test := range map[string]struct {
		harm harm
		want string
	}{
		"a flipped bit":     {flipBit, "damaged at records 12 to "},
		"a truncated block": {truncate, "damaged at records 12 to 22"},
		"an emptied block":  {func([]byte, int) []byte { return nil }, "damaged at records 1 to 22"},
	} {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			t.Run(name+", "+signal.String(), func(t *testing.T) {
				n := newNode(t, "alone")
				n.start()
				n.awaitReady()
				publish(t, n.Client, 1, 20)
				n.end(signal)
				n.harmJournal(test.harm)

				before := survey(n.dir)
				if verifyDamaged(t, n.dir); !maps.Equal(survey(n.dir), before) {
					t.Error("verify changed the damaged folder")
				}

				// The store tidies up as it opens, and that must not hide the loss next time.
				for range 2 {
					n.start()
					n.awaitFailure(test.want)
					must(0, os.Remove(n.logFile))
					wantWords(t, verifyDamaged(t, n.dir), test.want)
				}
			})
		}
	}
}

func TestDamagedReplica(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	items := publish(t, c.Client, 1, 20)
	for _, h := range []harm{flipBit, truncate} {
		victim := c.others(c.leader())[0]
		// A start reads the replica, so it then holds them all.
		victim.stop()
		victim.start()
		victim.awaitReady()
		victim.stop()
		victim.harmJournal(h)

		victim.start()
		testkit.Eventually(t, "recovery or a stop", func() bool { return victim.hasExited() || victim.isReady() })
		t.Logf("it stopped: %v", victim.hasExited())
		if victim.hasExited() {
			victim.awaitFailure("damaged at records", "empty its folder")
			verifyDamaged(t, victim.dir)
			victim.wipe()
			victim.start()
			victim.awaitReady()
		}
		for _, n := range c.nodes {
			n.wantItems(items)
		}
	}
}

// A record from the future is what a broker finds when its clock has been set back.
func TestClockSetBack(t *testing.T) {
	t.Parallel()
	n := newNode(t, "alone")
	n.start()
	n.awaitReady()
	create(t, n.Client, client.Definition{Name: "all", Filter: everything})
	items := publish(t, n.Client, 1, 3)
	n.stop()

	before := time.Now().Add(time.Hour)
	s := must(store.Open(store.Options{Dir: n.dir, Logger: slog.New(slog.DiscardHandler)}))
	j := must(journal.Open(t.Context(), s, store.DefaultSpace))
	var early entry.Publish
	items = append(items, item{4, 4})
	early.Add(must(json.Marshal(items[3])), nil)
	must(j.Append(t.Context(), append(entry.Header{Writer: 1, Counter: 1, Time: before.UnixNano()}.Start(nil), entry.Encode(&early)...)))
	must(0, j.Close())
	must(0, s.Close())

	n.start()
	n.awaitReady()
	wantWords(t, n.log(), "the clock is behind log time")
	n.wantItems(append(items, publish(t, n.Client, 5, 7)...))
	matches := n.query(everything)
	if !slices.IsSortedFunc(matches, func(a, b client.Notification) int { return a.Time.Compare(b.Time) }) || matches[4].Time.Before(before) {
		t.Errorf("log time went back: %v, and then %v", matches[3].Time, matches[4].Time)
	}
	if first := drain(t, n.Client, "all", 7); first.Kind != client.Match || first.Seq != 1 {
		t.Errorf("the inbox began with %s", first.Raw)
	}
	n.stop()
	wantWords(t, process.Run(t, "", "verify", "--data", n.dir), `"position":7`)
}
