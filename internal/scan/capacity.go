package scan

import "github.com/tidings/tidings/internal/feed"

// A member takes far more memory than a feed that waits to be one. So when a scanner is
// full, the others wait, and its members give way once they have had a fair run.

const (
	// memberBytes is what one takes besides its terms, and guessedBytesPerByte the most that those
	// take for each byte of its filter, which has to do until that is parsed.
	memberBytes, guessedBytesPerByte = 640, 128
	// A run is at least minRunWork, and twice what it took to compile its members. Any step counts for minStepWork.
	minRunWork, minStepWork = 4 * sharedWork, sharedWork / 10
)

type applicant[O any] struct {
	owner O
	feed  *feed.Feed
	// The feed cannot be read while it waits, as its lender may have disowned it. bytes is a guess.
	position uint64
	bytes    int
}

// Add makes a feed a member, now or when there is room. Until Remove, only a step may touch
// the feed's position or its filter, unless the lender then refuses to lend it.
func (sc *Scanner[O]) Add(owner O, f *feed.Feed) {
	a := applicant[O]{owner, f, f.Position, memberBytes + guessedBytesPerByte*len(f.Filter.Text)}
	if len(sc.waiting) == 0 && sc.bytes < sc.MaxBytes {
		sc.admit(a)
	} else {
		sc.waiting = append(sc.waiting, a)
	}
}

// admitWaiting lets them in by the half, since feeds cannot rejoin the live path in a step that compiles any.
func (sc *Scanner[O]) admitWaiting() {
	if len(sc.waiting) == 0 || sc.bytes > sc.MaxBytes/2 {
		return
	}
	for sc.runWorkLeft = minRunWork; len(sc.waiting) > 0 && sc.bytes < sc.MaxBytes; {
		sc.admit(sc.waiting[0])
		sc.waiting[0], sc.waiting = applicant[O]{}, sc.waiting[1:]
	}
	if len(sc.waiting) == 0 {
		sc.waiting = nil // its end would keep all of its memory
	}
}

func (sc *Scanner[O]) resize(m *Member[O], bytes int) {
	sc.bytes, m.bytes = sc.bytes+bytes-m.bytes, bytes
}

// countRun is told of each step's work, and of the part that went into compiling.
func (sc *Scanner[O]) countRun(work, compileWork int) {
	if len(sc.waiting) == 0 {
		sc.runWorkLeft = minRunWork
	} else {
		sc.runWorkLeft += 2*compileWork - max(work-compileWork, minStepWork)
	}
}

// givesWay reports whether a member that has just made progress must wait again.
func (sc *Scanner[O]) givesWay() bool { return len(sc.waiting) > 0 && sc.runWorkLeft <= 0 }
