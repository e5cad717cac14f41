package state

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
)

// Past MaxDeadLetters, a subscription's new dead letter pushes out its oldest.
// Past the budget of bytes, which is at most MaxDeadLetterBytes, the oldest of the
// largest subscription of the largest owner goes. Whichever loses one counts it.
const (
	MaxDeadLetters     = 100_000
	MaxDeadLetterBytes = 256 << 20
)

// A letterOwner is the subscriptions of one owner that have dead letters.
type letterOwner struct {
	bytes int
	// subs are due in order of size, the largest first.
	subs schedule[*sub]
}

func (s *State) deadLetter(e *entry.Bury) {
	sub := s.byNumber.get(e.Run.Number)
	if sub == nil || sub.epoch != e.Run.Epoch || sub.cutSince(e.AsOf) {
		return
	}
	if sub.usesJobs() {
		s.deadLetterJobs(sub, e)
		return
	}
	if sub.claim != nil || e.Run.First != sub.acked+1 || !sub.outOfAttempts() {
		return
	}
	s.snapshotBeforeWrite(sub)
	s.recordHandOut(sub, e.Run, e.AsOf)
	letter := *e.Letter
	letter.Attempt, letter.Error = sub.attempts(e.Run.First), sub.delivery.lastError
	s.acknowledge(sub, e.Run.Last)
	s.keepLetter(sub, letter, e.BudgetBytes)
	s.markRead(&sub.inbox.demand)
	s.refresh(sub)
}

// keepLetter adds a dead letter, and pushes out others if it has to.
func (s *State) keepLetter(sub *sub, letter notification.Notification, budgetBytes int) {
	d := sub.ensureDeliveryState()
	letter.Subscription, letter.SubscriptionID = "", "" // as a snapshot would leave it
	at := len(d.letters) - len(sub.lettersAfter(letter.Seq))
	d.letters = slices.Insert(d.letters, at, &letter)
	s.countLetters(sub, d.letters[at:at+1], +1)
	if len(d.letters) > MaxDeadLetters {
		s.pushOutLetter(sub)
	}
	for budget := cmp.Or(budgetBytes, MaxDeadLetterBytes); s.stats.DeadLetterBytes > budget; {
		if s.level >= level.Isolation {
			s.pushOutLetter(s.largestLetterHolder())
		} else if len(d.letters) > 0 {
			s.pushOutLetter(sub)
		} else {
			break
		}
	}
}

func (s *State) largestLetterHolder() *sub {
	var largest *letterOwner
	var largestName string
	for name, owner := range s.letterOwners {
		// The name breaks ties, so the map's order does not matter.
		if largest == nil || owner.bytes > largest.bytes || owner.bytes == largest.bytes && name < largestName {
			largest, largestName = owner, name
		}
	}
	first, _ := largest.subs.tree.Min()
	return first.value
}

func (s *State) pushOutLetter(sub *sub) {
	s.snapshotBeforeWrite(sub)
	s.dropLetters(sub, 1)
	sub.delivery.lettersDropped++
}

func (s *State) dropLetters(sub *sub, oldest int) {
	d := sub.delivery
	s.countLetters(sub, d.letters[:oldest], -1)
	clear(d.letters[:oldest])
	d.letters = d.letters[oldest:]
}

// noteLettersRemoved keeps redriven and discarded dead letters from counting as delivered.
func (s *State) noteLettersRemoved(sub *sub, count int) {
	if s.level >= level.Rules {
		sub.delivery.lettersRemoved += uint64(count)
	}
}

func newLetterOwner() *letterOwner { return &letterOwner{subs: newSchedule[*sub]()} }

func (s *State) countLetters(sub *sub, letters []*notification.Notification, sign int) {
	if len(letters) == 0 {
		return
	}
	bytes := 0
	for _, letter := range letters {
		bytes += sign * letter.Size()
	}
	s.stats.DeadLetters += sign * len(letters)
	s.stats.DeadLetterBytes += bytes

	d, owner := sub.delivery, s.letterOwners[sub.owner]
	if owner == nil {
		owner = newLetterOwner()
		s.letterOwners[sub.owner] = owner
	}
	owner.subs.remove(-int64(d.letterBytes), sub.number)
	if d.letterBytes += bytes; d.letterBytes > 0 {
		owner.subs.add(-int64(d.letterBytes), sub.number, sub)
	}
	if owner.bytes += bytes; owner.bytes == 0 {
		delete(s.letterOwners, sub.owner)
	}
}

func (s *State) redrive(e *entry.Redrive) (int, error) {
	sub, err := s.find(e.Number)
	if err != nil {
		return 0, err
	}
	chosen := map[uint64]bool{}
	for _, seq := range e.Seqs {
		if found := sub.lettersAfter(seq - 1); len(found) == 0 || found[0].Seq != seq {
			return 0, problem.New(problem.NotFound, "%q has no dead letter with seq %d", sub.name(), seq)
		}
		chosen[seq] = true
	}
	if sub.delivery == nil || len(sub.delivery.letters) == 0 {
		return 0, nil
	}
	var letters []*notification.Notification
	sub.delivery.letters = slices.DeleteFunc(sub.delivery.letters, func(letter *notification.Notification) bool {
		goes := len(chosen) == 0 || chosen[letter.Seq]
		if goes {
			letters = append(letters, letter)
		}
		return goes
	})
	s.countLetters(sub, letters, -1)
	s.noteLettersRemoved(sub, len(letters))
	s.addLedgerMark(sub, feed.Mark{Kind: feed.MarkRedrive, Letters: letters}, sub.settings())
	s.refresh(sub)
	return len(letters), nil
}

func (sub *sub) lettersAfter(seq uint64) []*notification.Notification {
	if sub.delivery == nil {
		return nil
	}
	letters := sub.delivery.letters
	return letters[sort.Search(len(letters), func(i int) bool { return letters[i].Seq > seq }):]
}

// DeadLetters returns a page of a subscription's dead letters, by seq.
func (s *State) DeadLetters(number, after uint64, limit, maxBytes int) (page []notification.Notification, more bool) {
	sub := s.byNumber.get(number)
	if sub == nil {
		return nil, false
	}
	id := sub.id().Text(s.options.Space)
	for _, letter := range sub.lettersAfter(after) {
		if len(page) == limit || maxBytes <= 0 {
			return page, true
		}
		maxBytes -= letter.Size()
		page = append(page, *letter)
		page[len(page)-1].Subscription, page[len(page)-1].SubscriptionID = sub.name(), id
	}
	return page, false
}

func (s *State) discardLetters(e *entry.Discard) (int, error) {
	sub, err := s.find(e.Number)
	if err != nil || sub.delivery == nil {
		return 0, err
	}
	count := len(sub.delivery.letters)
	s.dropLetters(sub, count)
	s.noteLettersRemoved(sub, count)
	s.refresh(sub)
	return count, nil
}
