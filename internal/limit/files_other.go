//go:build !unix

package limit

import "math"

func spareFiles() int { return math.MaxInt32 }
