package httpapi

import "net/http"

func (a *api) backup(w http.ResponseWriter, r *http.Request) error {
	out := &download{w: w}
	if r.Method == http.MethodHead {
		out.begin()
		return nil
	}
	err := a.broker.Backup(r.Context(), out)
	if err != nil && out.begun {
		// Only a broken connection can still tell the client that this is not the whole.
		a.Logger.Warn("backup cut short", "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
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
