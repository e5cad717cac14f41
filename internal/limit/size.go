package limit

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// ParseBytes reads a size as users write one in a limit.
func ParseBytes(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// The library reads 1,5GB as 15GB.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("expected a size, such as 1000000, 500MB or 1.5GiB")
	}
	return int64(size), nil
}
