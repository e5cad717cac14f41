package federation

// A Monitor marks a space's links unheard and heard. Its zero value is ready, and gives each link
// UnheardAfter from when it first sees it. It is for one goroutine at a time.
type Monitor struct{ heard map[uint64]hearing }

type hearing struct {
	at int64
	// real is false while at is only when the Monitor began to wait.
	real bool
	// session is the link's when it was last seen pending.
	session uint64
}

// Heard notes a Session's HeardAt.
func (m *Monitor) Heard(link uint64, at int64) {
	if h := m.heard[link]; at > h.at || at > 0 && !h.real {
		m.set(link, hearing{max(at, h.at), true, h.session})
	}
}

func (m *Monitor) set(link uint64, h hearing) {
	if m.heard == nil {
		m.heard = map[uint64]hearing{}
	}
	m.heard[link] = h
}

// Step returns the marks that are due, and when the next may be, or 0. Call it again once they are
// applied, and when the Ledger has changed or an unheard link has been Heard.
func (m *Monitor) Step(l *Ledger, now int64) (marks []Entry, wake int64) {
	for id := range m.heard {
		if k := l.Link(id); k == nil || !k.counts() {
			delete(m.heard, id)
		}
	}
	for _, k := range l.links {
		if !k.counts() {
			continue
		}
		h, found := m.heard[k.ID]
		// Marking a pending link ends its connection, so each new one needs the time to be heard.
		if !found || k.State == Pending && k.Session != h.session {
			h = hearing{at: now, session: k.Session}
			m.set(k.ID, h)
		}
		switch due := h.at + UnheardAfter; {
		case k.Unheard:
			if h.real && now < due-UnheardAfter/2 { // well within the limit, or a slow link would flap
				marks = append(marks, &Mark{Link: k.ID})
			}
		case now >= due:
			marks = append(marks, &Mark{Link: k.ID, Unheard: true})
		case wake == 0 || due < wake:
			wake = due
		}
	}
	return marks, wake
}
