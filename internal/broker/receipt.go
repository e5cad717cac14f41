package broker

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A receipt is the log time of a claim, with a checksum that catches a slip of
// the hand or the wrong inbox or space, which would otherwise pass for a harmless repeat.
func (b *Broker) formatReceipt(claimed int64, inbox string) string {
	sum := uint32(xxh3.HashStringSeed(inbox, uint64(claimed)^b.tag))
	return strconv.FormatInt(claimed, 36) + "-" + strconv.FormatUint(uint64(sum), 36)
}

// checkReceipt returns the claim that a receipt names, if the caller may settle it.
func (b *Broker) checkReceipt(ctx context.Context, inbox, receipt string) (claimed int64, err error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return 0, err
	}
	if err := subscription.CheckName("an inbox", inbox); err != nil {
		return 0, err
	}
	text, _, _ := strings.Cut(receipt, "-")
	if claimed, err = strconv.ParseInt(text, 36, 64); err != nil || b.formatReceipt(claimed, inbox) != receipt {
		return 0, invalid("%.60q is not a receipt from the inbox %q of this space", receipt, inbox)
	}
	if owner := caller.Owner(); owner != "" {
		err = b.read(ctx, func(s *state.State) error { return s.CheckInbox(inbox, owner) })
	}
	return claimed, err
}

// A Failure is a notification that its consumer could not process.
type Failure = entry.Failure

// AtOnce is the Delay of a Failure that is to come again with no wait.
const AtOnce = entry.AtOnce

const maxDelay = 24 * time.Hour

// Ack settles a receipt's notifications. Each failure, and the later ones of
// its subscription, come again.
func (b *Broker) Ack(ctx context.Context, inbox, receipt string, failed []Failure) error {
	e := &entry.Settle{Inbox: inbox, Verdict: entry.Taken}
	for _, f := range failed {
		if f.Delay > maxDelay {
			return invalid("a delay is at most %.0f hours; nothing was acknowledged", maxDelay.Hours())
		}
		if f.Delay != 0 {
			if err := b.requireLevel(level.Rules, "a delay"); err != nil {
				return err
			}
		}
		f.Error = prose.ShortenBytes(f.Error, maxErrorBytes)
		e.Failed = append(e.Failed, f)
	}
	return b.settleReceipt(ctx, receipt, e)
}

// Release hands a receipt's notifications back, as not taken.
func (b *Broker) Release(ctx context.Context, inbox, receipt string) error {
	return b.settleReceipt(ctx, receipt, &entry.Settle{Inbox: inbox, Verdict: entry.Refused, Error: "the consumer released it"})
}

// ReleaseUncharged is Release at no cost in attempts.
func (b *Broker) ReleaseUncharged(ctx context.Context, inbox, receipt string) error {
	return b.settleReceipt(ctx, receipt, &entry.Settle{Inbox: inbox, Verdict: entry.Unsent})
}

func (b *Broker) settleReceipt(ctx context.Context, receipt string, e *entry.Settle) (err error) {
	if e.Receipt, err = b.checkReceipt(ctx, e.Inbox, receipt); err != nil {
		return err
	}
	if _, err := b.propose(ctx, e); err != nil {
		return err
	}
	return b.deadLetter(ctx)
}

// Extend makes a receipt's lease run for this long from now; 0 is 30 seconds.
func (b *Broker) Extend(ctx context.Context, inbox, receipt string, lease time.Duration) error {
	lease = cmp.Or(lease, defaultLease)
	claimed, err := b.checkReceipt(ctx, inbox, receipt)
	if err = cmp.Or(err, checkLease(lease)); err == nil {
		_, err = b.propose(ctx, &entry.Extend{Receipt: claimed, Inbox: inbox, Lease: lease})
	}
	return err
}

func checkLease(lease time.Duration) error {
	if lease <= 0 || lease > maxLease {
		return invalid("a lease is longer than nothing, and at most %.0f hours", maxLease.Hours())
	}
	return nil
}
