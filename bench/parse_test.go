package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/simdjson-go"
)

func TestParseRunsOnAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "events.jsonl")
	events := `{"action":"opened","user":{"name":"Zo\u00eb","id":7},"ref":"main"}` + "\n" + `{"action":"closed","ref":"next","tags":[1.5,null]}` + "\n"
	if err := os.WriteFile(file, []byte(events), 0o600); err != nil {
		t.Fatal(err)
	}
	run := &trial{file: file, shrink: 200, time: 10 * time.Millisecond}
	if err := onLargeEvents(run); err != nil || simdjson.SupportedCPU() && len(run.rows) != 1 {
		t.Errorf("reported %v, %v", run.rows, err)
	}
}
