package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// equality is webhook fan-out: each tenant has about ten rules, all exact.
func equality(r *rand.Rand, nsubs int) application {
	tenants := max(nsubs/10, 1)
	optional := []struct {
		attr string
		n    int
	}{{"region", 8}, {"status", 5}, {"plan", 3}, {"channel", 4}}
	label := func(attr string, n int) string { return fmt.Sprintf("%s-%d", attr, r.IntN(n)) }
	return application{
		event: func() []pair {
			e := []pair{{"class", label("order", 4)}, {"tenant", label("tenant", tenants)}}
			for _, o := range optional {
				e = append(e, pair{o.attr, label(o.attr, o.n)})
			}
			return append(e, pair{"ref", fmt.Sprintf("%016x", r.Uint64())}, pair{"amount", round(r.Float64() * 500)})
		},
		subscription: func() []Predicate {
			s := []Predicate{{"class", "eq", label("order", 4)}, {"tenant", "eq", label("tenant", tenants)}}
			for _, i := range r.Perm(len(optional))[:r.IntN(3)] {
				s = append(s, Predicate{optional[i].attr, "eq", label(optional[i].attr, optional[i].n)})
			}
			return s
		},
	}
}

// stock is price alerts: a few symbols draw most of them, and few thresholds are crossed.
func stock(r *rand.Rand, _ int) application {
	const symbols = 5000
	popular := rand.NewZipf(r, 1.1, 8, symbols-1)
	base := make([]float64, symbols)
	for i := range base {
		base[i] = 5 + r.Float64()*495
	}
	return application{
		event: func() []pair {
			i := popular.Uint64()
			price := base[i] * (1 + 0.01*r.NormFloat64())
			return []pair{
				{"class", "STOCK"}, {"symbol", fmt.Sprintf("S%04d", i)}, {"price", round(price)},
				{"open", round(base[i])}, {"high", round(price * 1.01)}, {"low", round(price * 0.99)},
				{"volume", r.IntN(1_000_000)}, {"venue", fmt.Sprintf("X%d", r.IntN(6))},
			}
		},
		subscription: func() []Predicate {
			i := popular.Uint64()
			s := []Predicate{{"class", "eq", "STOCK"}, {"symbol", "eq", fmt.Sprintf("S%04d", i)}}
			away := 0.005 + 0.3*r.Float64()
			switch r.IntN(5) {
			case 0, 1:
				s = append(s, Predicate{"price", ">", round(base[i] * (1 + away))})
			case 2, 3:
				s = append(s, Predicate{"price", "<", round(base[i] * (1 - away))})
			default:
				low := base[i] * (0.7 + 0.6*r.Float64())
				s = append(s, Predicate{"price", ">=", round(low)}, Predicate{"price", "<=", round(low + base[i]*0.005)})
			}
			if r.IntN(2) == 0 {
				s = append(s, Predicate{"volume", ">", r.IntN(1_000_000)})
			}
			return s
		},
	}
}

// geo is geofences around forty cities: no equality tells subscriptions apart.
func geo(r *rand.Rand, _ int) application {
	cities := make([][2]float64, 40)
	for i := range cities {
		cities[i] = [2]float64{20 + 40*r.Float64(), 10 + 120*r.Float64()}
	}
	place := func() (lat, lon float64) {
		c := cities[r.IntN(len(cities))]
		return c[0] + 0.3*r.NormFloat64(), c[1] + 0.3*r.NormFloat64()
	}
	return application{
		event: func() []pair {
			lat, lon := place()
			return []pair{
				{"class", "accident"}, {"lat", round(lat)}, {"lon", round(lon)}, {"severity", 1 + r.IntN(5)},
				{"vehicles", 1 + r.IntN(4)}, {"ref", fmt.Sprintf("%016x", r.Uint64())},
			}
		},
		subscription: func() []Predicate {
			lat, lon := place()
			half := 0.002 + 0.02*r.Float64()
			return []Predicate{
				{"class", "eq", "accident"},
				{"lat", ">=", round(lat - half)}, {"lat", "<", round(lat + half)},
				{"lon", ">=", round(lon - half)}, {"lon", "<", round(lon + half)},
				{"severity", ">=", 1 + r.IntN(5)},
			}
		},
	}
}

// text is log alerts on a path prefix, a host suffix or a word in the message.
func text(r *rand.Rand, nsubs int) application {
	words := make([]string, min(max(nsubs/2, 100), 50000))
	for i := range words {
		letters := make([]byte, 5+r.IntN(5))
		for j := range letters {
			letters[j] = byte('a' + r.IntN(26))
		}
		words[i] = string(letters)
	}
	word := func() string { return words[r.IntN(len(words))] }
	level := func() string { return []string{"debug", "info", "warn", "error"}[r.IntN(4)] }
	return application{
		event: func() []pair {
			message := make([]string, 8)
			for i := range message {
				message[i] = word()
			}
			return []pair{
				{"class", "log"}, {"level", level()}, {"status", 200 + 100*r.IntN(4)},
				{"path", "/api/" + word() + "/" + word()}, {"host", fmt.Sprintf("n%d.%s.example", r.IntN(50), word())},
				{"message", strings.Join(message, " ")},
			}
		},
		subscription: func() []Predicate {
			s := []Predicate{{"class", "eq", "log"}, {"level", "eq", level()}}
			switch r.IntN(3) {
			case 0:
				s = append(s, Predicate{"path", "str-prefix", "/api/" + word() + "/"})
			case 1:
				s = append(s, Predicate{"host", "str-postfix", "." + word() + ".example"})
			default:
				s = append(s, Predicate{"message", "str-contains", word()})
			}
			if r.IntN(2) == 0 {
				s = append(s, Predicate{"status", ">=", 200 + 100*r.IntN(4)})
			}
			return s
		},
	}
}

// wide is audience targeting: a hundred attributes of twenty values, thirty to
// an event, and four to seven weak predicates to a subscription.
func wide(r *rand.Rand, _ int) application {
	const attrs, values = 100, 20
	common := rand.NewZipf(r, 1.2, 6, attrs-1)
	pick := func(n int) []string {
		seen := map[uint64]bool{}
		var names []string
		for len(names) < n {
			if i := common.Uint64(); !seen[i] {
				seen[i] = true
				names = append(names, fmt.Sprintf("a%02d", i))
			}
		}
		return names
	}
	return application{
		event: func() []pair {
			e := []pair{{"class", "visit"}}
			for _, attr := range pick(30) {
				e = append(e, pair{attr, r.IntN(values)})
			}
			return e
		},
		subscription: func() []Predicate {
			s := []Predicate{{"class", "eq", "visit"}}
			for i, attr := range pick(4 + r.IntN(4)) {
				op := "="
				if i >= 2 {
					op = []string{"=", "=", "<", ">", "<>"}[r.IntN(5)]
				}
				s = append(s, Predicate{attr, op, 1 + r.IntN(values-2)})
			}
			rest := s[1:]
			r.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
			return s
		},
	}
}

// round keeps the four decimals that the files carry.
func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }
