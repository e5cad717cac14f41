package history

import "testing"

func TestTheHistoryWithMostOfTheCacheGivesWay(t *testing.T) {
	const sizeBytes = 100_000
	cache := NewCache(sizeBytes)
	small, large := New(nil, t.TempDir(), cache), New(nil, t.TempDir(), cache)
	block := &contents{decodedBytes: 1000}
	small.cache.add(1, block)
	for first := range uint64(1000) {
		large.cache.add(first, block)
	}
	if small.cache.get(1) == nil || large.cache.get(999) == nil || small.cache.bytes+large.cache.bytes > sizeBytes {
		t.Errorf("they have %d and %d bytes", small.cache.bytes, large.cache.bytes)
	}
	small.Close()
	if large.Close(); cache.freeBytes != sizeBytes || len(cache.holders) > 0 {
		t.Errorf("%d bytes are free after both have closed", cache.freeBytes)
	}
}
