package federation

import "fmt"

// A Loss says that publications of a site, or of those behind it, may never arrive.
type Loss struct {
	Site  string
	Cause Cause
}

// A Cause is that of a Loss. The numbers are stored.
type Cause uint8

// The causes.
const (
	// Trimmed: the site's retention passed a link.
	Trimmed Cause = iota
	// Restored: the site was restored from a backup.
	Restored
	// Emptied: the site has lost its journal.
	Emptied
	// NewPath: the links that lead to the site have changed.
	NewPath
	// Overflowed: the site had more losses to pass on than it keeps.
	Overflowed
	causes
)

// String says what happened, for a notice.
func (l Loss) String() string {
	return fmt.Sprintf([causes]string{
		Trimmed:    "retention at the site %q removed publications before a link had carried them",
		Restored:   "the site %q was restored from a backup, so publications from or through it may be missing",
		Emptied:    "the site %q was emptied, so publications from or through it may be missing",
		NewPath:    "the path to the site %q has changed, so publications from it may be missing",
		Overflowed: "publications were lost at or behind the site %q",
	}[l.Cause], l.Site)
}

// A keptLoss waits to be passed on after a position, by every link but the one that it came by.
type keptLoss struct {
	Loss
	position, link uint64
}

func (a *applying) lose(k *Link, loss Loss) {
	a.effects.Gaps = append(a.effects.Gaps, loss)
	a.losses = appendBounded(a.losses, keptLoss{loss, a.head, k.ID}, maxLosses)
	a.lossCount++
}

// lossesBefore counts the losses that no publication after a position preceded.
func (l *Ledger) lossesBefore(position uint64) uint64 {
	count := l.lossCount
	for i := len(l.losses) - 1; i >= 0 && l.losses[i].position > position; i-- {
		count--
	}
	return count
}
