//go:build linux

package isolation

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidings/tidings/internal/testkit/process"
)

// smallDisk returns a folder on a disk of 100 MB or, without the privilege to mount one, on any.
func smallDisk(t *testing.T) string {
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=100000000"); err != nil {
		t.Logf("only the folder's size is checked, as no tmpfs could be mounted: %v", err)
	} else {
		t.Cleanup(func() { check(t, "unmounting", unix.Unmount(disk, unix.MNT_DETACH)) })
	}
	return filepath.Join(disk, "data")
}

func isSmall(disk string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(disk, &stat) == nil && stat.Blocks < 200e6/uint64(stat.Bsize)
}

func (b *broker) wantFolderUnder(limitBytes int64) {
	b.t.Helper()
	var size int64
	check(b.t, "measuring the folder", filepath.Walk(b.Dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil {
			size += file.Size()
		} else if !errors.Is(err, fs.ErrNotExist) { // it is in use
			return err
		}
		return nil
	}))
	if b.t.Logf("the folder has %.1f MB", float64(size)/1e6); size > limitBytes {
		b.t.Errorf("the folder has %d bytes, which is over %d", size, limitBytes)
	}
}

func TestAPublicationInManyQueuedMatchesIsStoredOnce(t *testing.T) {
	skipIfShort(t)
	count := sized(300, 1000)
	b := start(t, process.Tested().NewBroker(t, smallDisk(t)))
	b.subscribe("unpulled", 1, "{[class,eq,order]} && {[class,eq,catalogue]}")
	b.publish(orders(0, count, 20))
	catalogue := fmt.Sprintf(`{"class":"catalogue","text":%q}`, noise(0, 200_000))
	b.publish([]byte(catalogue))
	b.restartFromSnapshot()
	b.wantFolderUnder(10e6)
	b.publish(orders(count, 1, 20))

	all := b.drain("unpulled")
	if len(all) != count+1 {
		t.Fatalf("there are %d notifications, not %d", len(all), count+1)
	}
	for i, n := range all[:count] {
		if n.Seq != uint64(i+1) || len(n.Publications) != 2 || n.Publications[0].Position != n.Seq || string(n.Publications[1].Data) != catalogue {
			t.Fatalf("notification %d is %.300s", i+1, n.Raw)
		}
	}
}
