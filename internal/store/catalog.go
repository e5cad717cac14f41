package store

import "context"

// JournalPrefix and a space's name make the name of its stream of records.
const JournalPrefix = "journal-"

// LockCatalog keeps this process from making or deleting two spaces at once.
func (s *Store) LockCatalog() (unlock func()) {
	s.catalog.Lock()
	return s.catalog.Unlock
}

// AllStreams names every stream, wherever its copies are.
func (s *Store) AllStreams(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.js.Options().DefaultTimeout)
	defer cancel()
	list := s.js.StreamNames(ctx)
	for name := range list.Name() {
		names = append(names, name)
	}
	return names, list.Err()
}

// DefaultIsElsewhere reports whether the default space is known to exist, and to
// be placed on other members than this.
func (s *Store) DefaultIsElsewhere() bool { return s.defaultElsewhere.Load() }
