package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

// A progress is a bar on standard error, if that is a terminal. It appears only
// once the work has lasted long enough to wonder about.
type progress struct {
	screen *screen
	due    time.Time
	bar    *progressbar.ProgressBar
}

func (a *app) newProgress() *progress {
	return &progress{screen: a.stderr, due: time.Now().Add(300 * time.Millisecond)}
}

// show draws the bar, or a spinner if total is -1. Errors in drawing are no
// reason to stop the work.
func (p *progress) show(label string, done, total int64) {
	if !p.screen.terminal || total == 0 || time.Now().Before(p.due) {
		return
	}
	p.due = time.Now().Add(100 * time.Millisecond)
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.screen), progressbar.OptionSetWidth(25),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSpinnerType(14))
		p.screen.progress = p
	}
	p.bar.Describe(label)
	if total > 0 {
		done = min(done, p.bar.GetMax64()-1) // a full bar would refuse to be cleared
	}
	_ = p.bar.Set64(done)
}

// clear takes the bar away until the next show.
func (p *progress) clear() {
	if p != nil && p.bar != nil {
		_ = p.bar.Clear()
	}
}
