package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyOlderBlocksAreLinked(t *testing.T) {
	dir := t.TempDir()
	block := func(number int) string { return filepath.Join(dir, fmt.Sprint(number, ".blk")) }
	for number := 8; number <= 12; number++ {
		check(t, os.WriteFile(block(number), make([]byte, 100), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(dir, "index.db"), nil, 0o600))
	for fitBytes, want := range map[int64][]string{500: nil, 399: {block(9), block(8)}, 0: {block(10), block(9), block(8)}} {
		if got := olderBlocks(dir, fitBytes); !slices.Equal(got, want) {
			t.Errorf("with room for %d bytes, %q are linked", fitBytes, got)
		}
	}
}
