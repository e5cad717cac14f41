package prose

import "testing"

func TestShorteningKeepsWholeCharacters(t *testing.T) {
	for _, c := range [][2]string{
		{Shorten("Zürich", 6), "Zürich"},
		{Shorten("Zürich", 2), "Zü..."},
		{ShortenBytes("Zürich", 7), "Zürich"},
		{ShortenBytes("Zürich", 3), "Zü..."},
		{ShortenBytes("Zürich", 2), "Z..."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestEditDistance(t *testing.T) {
	for pair, want := range map[[2]string]int{
		{"", "within"}: 6, {"within", "within"}: 0, {"wihtin", "within"}: 1, {"Zurich", "Zürich"}: 1, {"kitten", "sitting"}: 3,
	} {
		if got, back := EditDistance(pair[0], pair[1]), EditDistance(pair[1], pair[0]); got != want || back != want {
			t.Errorf("%q: got %d and %d, want %d", pair, got, back, want)
		}
	}
}
