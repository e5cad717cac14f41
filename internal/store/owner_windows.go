package store

// On Windows a new file inherits its folder's permissions, whoever makes it.

func otherOwner(string) (o owner, found bool) { return o, false }
func (owner) handOver(string) error           { return nil }
func checkUsable(string) error                { return nil }
