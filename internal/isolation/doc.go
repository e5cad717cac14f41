// Package isolation holds the tests in which one client makes an honest mistake,
// and the others must not notice. They run real brokers, on Linux.
//
// They assert on work, order and bytes, and never on time. At full size they
// also log how long the other clients waited:
//
//	go test ./internal/isolation -v -timeout 2h -full
//
// With -cluster, those that have a memory limit use a follower of three members.
// With -outsider they use a fourth member, which passes their requests on.
package isolation
