package cli

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/broker"
)

// clusterFlags names the flag for each field of a broker.Cluster.
var clusterFlags = map[string]string{"Node": "--node", "Listen": "--cluster-listen", "Peers": "--peers", "Secret": "--cluster-secret"}

// inTermsOfFlags rewords the broker's complaints about its settings and its
// folder, so that they say what to type. Any other error stays as it is.
func inTermsOfFlags(err error) error {
	if bad, ok := errors.AsType[*broker.SettingError](err); ok {
		if bad.Problem == "" {
			return errors.New("a member of a cluster needs all of --node, --cluster-listen, --peers and --cluster-secret")
		}
		return fmt.Errorf("%s %s", clusterFlags[bad.Setting], bad.Problem)
	}
	mode, ok := errors.AsType[*broker.ModeError](err)
	switch {
	case !ok:
		return err
	case mode.HoldsMember:
		return fmt.Errorf(`%w; give --node, --cluster-listen, --peers and --cluster-secret. To make a standalone broker of it:
  1. with the cluster running:  tidings backup FILE
  2. make a new folder:         tidings restore FILE --data NEW
  3. start on that:             tidings serve --data NEW`, mode)
	}
	return fmt.Errorf(`%w. To move it into one:
  1. start it as it was:  tidings serve --data %s
  2. save it:             tidings backup FILE, and then stop it
  3. seed one member:     tidings restore FILE --data NEW --node %s
  4. start that member on NEW, and the other two on empty folders`, mode, mode.Dir, mode.Node)
}
