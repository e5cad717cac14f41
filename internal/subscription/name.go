package subscription

import "github.com/tidings/tidings/internal/problem"

// MaxNameBytes bounds the name of a subscription or an inbox.
const MaxNameBytes = 128

// CheckName reports a name that cannot be given to a kind of thing, such as "an inbox".
func CheckName(kind, name string) error {
	valid := name != "" && len(name) <= MaxNameBytes
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
			i > 0 && (c == '_' || c == '-' || c == '.' || c == ':')
	}
	if !valid {
		return problem.New(problem.InvalidRequest,
			"%.140q cannot be the name of %s: use 1 to %d letters, digits and _ - . : and start with a letter or digit", name, kind, MaxNameBytes)
	}
	return nil
}
