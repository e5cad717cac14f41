package wsn

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

func TestMessagesNameLostAndUnheardSites(t *testing.T) {
	t.Parallel()
	for want, n := range map[string]*notification.Notification{
		` site="&lt;north"`:       {Kind: notification.Gap, Site: "<north"},
		` tw:unheard="far north"`: {Kind: notification.Match, Unheard: []string{"far", "north"}, Events: []publication.Event{{Data: []byte(`{"n":1}`)}}},
	} {
		if got := string(xmltree.Join(details{}.render(n))); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}
