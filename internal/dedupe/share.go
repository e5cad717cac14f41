package dedupe

// withinShare reports whether an owner may add an item to a table that owners
// share. The table has twice the places that one owner alone may fill, and an
// owner may hold as many as are still free.
//
// So whenever an owner is refused, all that hold more are too; those that keep
// asking end up with equal shares; and there is room left for one that is new.
func withinShare(owned, total, maxAlone int) bool { return owned < 2*maxAlone-total }
