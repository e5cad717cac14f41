package process

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// The store describes each snapshot in JSON, under the number of its last record.
var snapshotName = regexp.MustCompile(`"name":"(\d{20})"`)

// LatestSnapshot returns the last record that a snapshot in a data folder
// covers, or 0. The folder may be in use.
func LatestSnapshot(dir string) (record uint64) {
	blocks, _ := filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "OBJ_snapshots-*", "msgs", "*.blk")) // the pattern is sound
	for _, path := range blocks {
		block, _ := os.ReadFile(path) // it may just have been purged
		for _, name := range snapshotName.FindAllSubmatch(block, -1) {
			number, _ := strconv.ParseUint(string(name[1]), 10, 64)
			record = max(record, number)
		}
	}
	return record
}
