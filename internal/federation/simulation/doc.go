// Package simulation tests links in one goroutine, on a made-up clock and network.
//
// The ledgers, sessions, monitors, interests and encodings are the real ones. The journal, the
// subscriptions and the dialling around them are small stand-ins. A model that sees every site at
// once says what each must get. A seed decides everything, so a failure can be repeated:
//
//	go test ./internal/federation/simulation -run Promises -seeds 2000
//	TIDINGS_TEST_SEED=7 go test ./internal/federation/simulation -run Promises -seeds 1 -story
//
// The same sites, without faults, count what a large tree costs:
//
//	go test ./internal/federation/simulation -run Costs -v -sites 1000
package simulation
