package broker

// Leader names the member that leads the space, and reports whether that is this
// one. During an election it names none. A standalone broker leads, and has no name.
func (b *Broker) Leader() (name string, here bool) { return b.log.Leader(), b.log.IsLeader() }
