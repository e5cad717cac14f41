package httpapi

import "net/http"

// toLeader passes a request on to the member that runs the space's links, unless
// that is this one. Its body must be unread.
func (a *api) toLeader(w http.ResponseWriter, r *http.Request) (passed bool, err error) {
	if a.ToLeader == nil {
		return false, nil
	}
	return a.ToLeader(w, r)
}
