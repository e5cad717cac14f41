package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
)

func (a *api) backup(w http.ResponseWriter, r *http.Request) error {
	write, err := a.chooseBackup(r)
	if err != nil {
		return err
	}
	out := &download{w: w}
	if r.Method == http.MethodHead {
		out.begin()
		return nil
	}
	if err = write(out); err != nil && out.begun {
		// Only a broken connection can still tell any client that this is not the whole.
		a.Logger.Warn("backup cut short", "error", err)
		_ = http.NewResponseController(w).Flush() // the client may have gone
		panic(http.ErrAbortHandler)
	}
	return err
}

// chooseBackup takes every space if the request may have that, so that a routine
// that is older than the second space does not leave it out.
func (a *api) chooseBackup(r *http.Request) (write func(io.Writer) error, err error) {
	query, whyOne := queryOf(r), checkAllSpaces(r)
	switch {
	case query.Has("spaces") && query.Get("spaces") != "all":
		return nil, invalid(`"spaces" can only be "all"; one space's backup is under its own URL`)
	case whyOne != nil && (query.Has("spaces") || a.broker == nil):
		return nil, whyOne
	case whyOne != nil || a.Spaces == nil:
		if spaces.BasePath(r.Context()) == "" && !a.Exporter.hasOnlyDefault() {
			a.Logger.Warn("a backup has only the space default, since all spaces need --token")
		}
		return func(w io.Writer) error { return a.broker.Backup(r.Context(), w) }, nil
	}
	names, err := a.Spaces.Names(r.Context())
	if len(names) == 1 {
		return func(w io.Writer) error { return a.BackUp(r, names[0], w) }, err
	}
	return func(w io.Writer) error { return a.writeArchive(r, names, w) }, err
}

// writeArchive fails as a whole if a space does, or its result might replace that space's last good copy.
func (a *api) writeArchive(r *http.Request, names []string, w io.Writer) error {
	archive := broker.NewArchiveWriter(w)
	// Default is first, so that a restore into a folder that has one fails at once.
	others := slices.DeleteFunc(names, func(name string) bool { return name == spaces.Default })
	for _, name := range append([]string{spaces.Default}, others...) {
		part := &archivePart{archive: archive, space: name}
		err := a.BackUp(r, name, part)
		if deleted := problem.Is(err, problem.NotFound) && !part.begun && name != spaces.Default; err != nil && !deleted {
			err = fmt.Errorf("the space %s: %w", name, err)
			if name != spaces.Default || part.begun {
				_ = archive.Fail(err) // the client may have gone
			}
			return err
		}
	}
	return archive.End()
}

// An archivePart begins its space with the first byte.
type archivePart struct {
	archive *broker.ArchiveWriter
	space   string
	begun   bool
}

func (p *archivePart) Write(data []byte) (int, error) {
	if !p.begun {
		p.begun = true
		if err := p.archive.Begin(p.space); err != nil {
			return 0, err
		}
	}
	return p.archive.Write(data)
}

// A download commits to success only with its first byte.
type download struct {
	w     http.ResponseWriter
	begun bool
}

func (d *download) begin() {
	d.begun = true
	setType(d.w, typeBinary)
	header := d.w.Header()
	header.Set("Content-Disposition", `attachment; filename="tidings.backup"`)
	header.Set("Cache-Control", "no-store")
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begin()
	}
	return d.w.Write(p)
}
