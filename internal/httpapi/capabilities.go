package httpapi

import (
	"maps"
	"net/http"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/link"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/source"
	"github.com/tidings/tidings/internal/subscription"
)

func (a *api) capabilities(w http.ResponseWriter, _ *http.Request) error {
	at := a.broker.Level()
	offered := client.Capabilities{Continuity: map[string][]client.Level{}, Limits: broker.LimitsAt(at), Level: int(at), Space: a.broker.Space()}
	offered.Limits["request_list_items"], offered.Limits["page_bytes"] = maxElements, pageBytes
	maps.Copy(offered.Limits, a.Limits)
	if at >= level.Rules {
		maps.Copy(offered.Limits, source.Limits())
		maps.Copy(offered.Limits, link.Limits())
		maps.Copy(offered.Limits, mqtt.Limits())
	}
	for _, property := range continuityFields {
		for _, l := range subscription.Levels() {
			offered.Continuity[property] = append(offered.Continuity[property], wireLevel(l))
		}
	}
	return a.reply(w, http.StatusOK, offered)
}
