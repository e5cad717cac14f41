package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/annotate"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
)

func (a *api) deadLetters(w http.ResponseWriter, r *http.Request) error {
	query := queryOf(r)
	limit, err := pageLimit(query)
	if err != nil {
		return err
	}
	after, err := strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 10, 64)
	if err != nil {
		return invalid(`"after" must be a seq, not %.40q`, query.Get("after"))
	}
	found, err := a.broker.DeadLetters(r.Context(), r.PathValue("name"), after, limit)
	if err != nil {
		return err
	}
	defer found.Close()
	page, next := found.Letters, "null"
	if fit := fitting(page, (*notification.Notification).Size); (found.More || fit < len(page)) && fit > 0 {
		page, next = page[:fit], fmt.Sprintf(`"%d"`, page[fit-1].Seq)
	}
	annotations, err := a.annotationsFor(r)
	if err == nil {
		var encoder notification.Encoder
		replyList(w, r, page, (*notification.Notification).Size, []byte(`,"next":`+next), func(text []byte, i int) []byte {
			return annotations.AddTo(encoder.Append(text, &page[i]), &page[i])
		})
	}
	return err
}

// annotationsFor returns nil unless the request asks for those of its subscription.
func (a *api) annotationsFor(r *http.Request) (*annotate.Matches, error) {
	if wanted, err := readSwitch(queryOf(r), "annotate"); !wanted {
		return nil, err
	}
	status, err := a.broker.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	pattern, err := language.ParseAt(status.Filter.Text, status.Filter.Level)
	if err != nil {
		return nil, err
	}
	return annotate.NewMatches(pattern), nil
}

func (a *api) redrive(w http.ResponseWriter, r *http.Request) error {
	var seqs []uint64
	err := a.readFields(w, r, []string{"seqs"}, func(list field) error {
		if string(list.raw) == "[]" {
			return invalid(`"seqs" is empty; leave it out to send every dead letter again`)
		}
		return list.elements(func(f field) error {
			seq, err := f.seq()
			seqs = append(seqs, seq)
			return err
		})
	})
	if err != nil {
		return err
	}
	count, err := a.broker.Redrive(r.Context(), r.PathValue("name"), seqs)
	if err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, client.Counted{Count: count})
}
