package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
	"github.com/tidings/tidings/internal/testkit"
)

func all(int) bool { return true }

func small(t *testing.T, name string) workload.Options {
	o := workload.Options{Name: name, Subscriptions: 2000, Events: 500, Seed: testkit.Seed(t)}
	if name == workload.FromFile {
		o.File = testkit.Shared(t, "data/github-webhooks.jsonl")
	}
	return o
}

func TestEnginesAgree(t *testing.T) {
	for name, able := range map[string][]func([]workload.Subscription) (peers.Matcher, error){
		"equality":        {peers.BEIndexer, peers.Quamina},
		"stock":           {peers.BEIndexer, peers.Quamina},
		"geo":             {peers.BEIndexer},
		"text":            {peers.BEIndexer},
		"wide":            {peers.BEIndexer},
		"operators":       {},
		workload.FromFile: {peers.BEIndexer},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := workload.Generate(small(t, name))
			if err != nil || w.Expected(len(w.Events)).Matches == 0 {
				t.Fatalf("nothing matches, or: %v", err)
			}
			if _, err := profileTidings(w, 0, false); err != nil {
				t.Errorf("Tidings: %v", err)
			}
			for i, load := range append(able, peers.LinearScan) {
				match, err := load(w.Subscriptions)
				if err == nil {
					_, err = pass(w, match, all)
				}
				if err != nil {
					t.Errorf("peer %d: %v", i, err)
				}
			}
		})
	}
}

func TestWrongTotalsAreCaught(t *testing.T) {
	w, err := workload.Generate(small(t, "equality"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := pass(w, func(ids []uint64, _ []byte) ([]uint64, error) { return ids, nil }, all); err == nil {
		t.Error("an engine that finds nothing passed")
	}
}

func TestComparisonIsReportedAndDrawn(t *testing.T) {
	result, err := compare(small(t, "text"), 0, true, true)
	if err != nil {
		t.Fatal(err)
	}
	if text := report([]comparison{result}); strings.Count(text, "| text ") != 2 || result.tidings.churnedBytes == 0 {
		t.Errorf("the report is:\n%s", text)
	}
	var svg struct {
		Points []struct{} `xml:"g>circle"`
	}
	if err := xml.Unmarshal(drawChart([]comparison{result}), &svg); err != nil || len(svg.Points) != 3 {
		t.Errorf("the chart has %d points; %v", len(svg.Points), err)
	}
}

func TestGenerateWritesTheFiles(t *testing.T) {
	dir := t.TempDir()
	if err := runGenerate([]string{"-workload", "geo", "-subs", "30", "-events", "20", "-out", dir}); err != nil {
		t.Fatal(err)
	}
	for name, lines := range map[string]int{"subs.txt": 30, "subs.jsonl": 30, "events.jsonl": 20, "events.txt": 20, "expected.json": 1} {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err != nil || strings.Count(string(content), "\n") != lines {
			t.Errorf("%s should have %d lines: %v\n%s", name, lines, err, content)
		}
	}
}
