package wsn

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	oasis = "http://docs.oasis-open.org/"

	spaceBase       = oasis + "wsn/b-2"
	spaceBrokered   = oasis + "wsn/br-2"
	spaceTopics     = oasis + "wsn/t-1"
	spaceProperties = oasis + "wsrf/rp-2"
	spaceFaults     = oasis + "wsrf/bf-2"
	spaceResource   = oasis + "wsrf/r-2"
	spaceLifetime   = oasis + "wsrf/rl-2"
	spaceAddressing = "http://www.w3.org/2005/08/addressing"
	spaceTidings    = "urn:tidings:wsn"
)

// prefixes are those of everything that this package writes. It never declares
// a default namespace, so a detached element means the same anywhere in it.
var prefixes = []struct{ Prefix, Space string }{
	{"wsa", spaceAddressing}, {"wsnt", spaceBase}, {"br", spaceBrokered}, {"wstop", spaceTopics},
	{"rp", spaceProperties}, {"bf", spaceFaults}, {"r", spaceResource}, {"rl", spaceLifetime},
	{"tw", spaceTidings}, {"xsi", xmltree.SpaceInstance},
}

type markup = xmltree.Markup

func tag(name string, attributes ...string) xmltree.Start { return xmltree.Tag(name, attributes...) }

func declarations() (attributes []string) {
	for _, p := range prefixes {
		attributes = append(attributes, "xmlns:"+p.Prefix, p.Space)
	}
	return attributes
}

// written spells a name with this package's prefix, or else with its namespace.
func written(name xmltree.Name) string {
	for _, p := range prefixes {
		if p.Space == name.Space {
			return p.Prefix + ":" + name.Local
		}
	}
	return name.String()
}

// qname spells any name as a QName, with the declaration that this may need.
func qname(name xmltree.Name) (text string, declaration []string) {
	switch text = written(name); {
	case name.Space == xmltree.SpaceXML:
		return "xml:" + name.Local, nil
	case text[0] == '{':
		return "q:" + name.Local, []string{"xmlns:q", name.Space}
	}
	return text, nil
}

// naming returns an element whose text is a QName.
func naming(element string, name xmltree.Name) markup {
	text, declaration := qname(name)
	return tag(element, declaration...).Text(text)
}

func reference(element, address string, attributes ...string) markup {
	return tag(element, attributes...).With(tag("wsa:Address").Text(address))
}

// fields returns the children of these names in their parent's namespace.
// Extensions are ignored, but what looks like a mistake is not: a Filter that
// went unseen would select everything.
func fields(parent *xmltree.Node, names ...string) (map[string]*xmltree.Node, error) {
	found := map[string]*xmltree.Node{}
	for child := range parent.Elements() {
		switch known := slices.Contains(names, child.Local); {
		case known && child.Space != parent.Space:
			return nil, fmt.Errorf("%s must be in the namespace %s", child.Local, parent.Space)
		case known && found[child.Local] != nil:
			return nil, fmt.Errorf("%s takes one %s", parent.Local, child.Local)
		case known:
			found[child.Local] = child
		case child.Space == parent.Space || child.Space == "" || child.Space == spaceTidings:
			return nil, fmt.Errorf("%.100s cannot stand directly in %s, which takes %v", child.Local, parent.Local, names)
		}
	}
	return found, nil
}
