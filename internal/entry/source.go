package entry

import "strings"

// SourcePrefix begins the key of each source's Resource. No token's name begins so.
const SourcePrefix = "/sources/"

// FromSource reports whether e is a signed delivery to a source, which needs
// level.Rules. Its Owner is then the key of the source's Resource, its Digest the
// SourceDigest of the settings that admitted it, and its Key that of the delivery.
func (e *Publish) FromSource() bool { return strings.HasPrefix(e.Owner, SourcePrefix) }

// SourceDigest stands for a source's stored settings.
func SourceDigest(settings string) uint64 { return DigestOf(settings)[0] }
