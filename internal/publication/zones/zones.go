// Package zones finds time zones in a database inside the binary.
//
// Package time prefers the machine's own database, so two nodes, or a replay
// after an update of the system, could judge one publication differently.
package zones

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"
)

// database is the IANA Time Zone Database, which is in the public domain, as
// Go distributes it in lib/time. A later one may change what a stored filter
// matches, so replacing it needs a new level.
//
//go:embed zoneinfo.zip
var database string

var archive = sync.OnceValue(func() *zip.Reader {
	r, err := zip.NewReader(strings.NewReader(database), int64(len(database)))
	if err != nil {
		panic(fmt.Sprintf("the embedded zones: %v", err))
	}
	return r
})

var loaded sync.Map // from a name to its *time.Location

// Find returns the zone with a name such as America/Toronto or UTC, or with a
// fixed offset such as +05:30.
func Find(name string) (*time.Location, bool) {
	if known, found := loaded.Load(name); found {
		return known.(*time.Location), true
	}
	if fixed, err := time.Parse("-07:00", name); err == nil {
		_, offset := fixed.Zone()
		return time.FixedZone(name, offset), true
	}
	data, err := fs.ReadFile(archive(), name)
	if err != nil {
		return nil, false
	}
	zone, err := time.LoadLocationFromTZData(name, data)
	if err != nil {
		return nil, false
	}
	loaded.Store(strings.Clone(name), zone)
	return zone, true
}

// Names returns the name of every zone.
func Names() (names []string) {
	for _, file := range archive().File {
		names = append(names, file.Name)
	}
	return names
}
