package broker

import "github.com/tidings/tidings/internal/store"

// Space returns the name of the broker's space.
func (*Broker) Space() string { return store.DefaultSpace }
