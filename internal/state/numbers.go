package state

// A numberTable finds subscriptions by number. Numbers are given out in order, so
// pages of them take a quarter of the memory of a map, and stay in the cache.
type numberTable struct {
	pages map[uint64]*numberPage
	count int
}

const pageNumbers = 16

type numberPage [pageNumbers]*sub

func (t *numberTable) get(number uint64) *sub {
	if page := t.pages[number/pageNumbers]; page != nil {
		return page[number%pageNumbers]
	}
	return nil
}

func (t *numberTable) add(sub *sub) {
	page := t.pages[sub.number/pageNumbers]
	if page == nil {
		if t.pages == nil {
			t.pages = map[uint64]*numberPage{}
		}
		page = new(numberPage)
		t.pages[sub.number/pageNumbers] = page
	}
	page[sub.number%pageNumbers] = sub
	t.count++
}

func (t *numberTable) remove(number uint64) {
	page := t.pages[number/pageNumbers]
	if page[number%pageNumbers] = nil; *page == (numberPage{}) {
		delete(t.pages, number/pageNumbers)
	}
	t.count--
}
