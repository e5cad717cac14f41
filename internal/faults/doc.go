// Package faults holds the tests that run real brokers and then harm them:
// their processes, their links, their disks and their files.
//
// The long run is
//
//	go test ./internal/faults -run TestFaults -v -timeout 2h -faults 100
//
// and -run TestMQTT does the same to MQTT's publishers and persistent subscribers.
package faults
