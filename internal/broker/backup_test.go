package broker_test

import (
	"bytes"
	"context"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
)

func TestAThirdBackupWaitsForOneOfTwoToEnd(t *testing.T) {
	b, ctx := openRaised(t, broker.Options{}), operator(t)
	publishTimes(ctx, b, 1, `{"a":1}`)
	var (
		running sync.WaitGroup
		readers [2]*io.PipeReader
	)
	defer running.Wait()
	for i := range readers {
		r, w := io.Pipe()
		defer r.Close()
		running.Go(func() { w.CloseWithError(b.Backup(ctx, w)) })
		readers[i] = r
		must(r.Read(make([]byte, 1))) // it has begun, and is stuck
	}
	var third bytes.Buffer
	impatient, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	if err := b.Backup(impatient, &third); err == nil || third.Len() > 0 {
		t.Fatalf("the third wrote %d bytes, and ended with %v", third.Len(), err)
	}
	must(io.ReadAll(readers[0]))
	must(0, b.Backup(ctx, &third))
	must(broker.SpacesOfBackup(&third))
}
