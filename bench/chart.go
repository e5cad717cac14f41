package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// The chart has a panel for each workload, all on the same logarithmic axes.
const (
	panelsAcross            = 4
	panelWidth, panelHeight = 240, 240
	plotLeft, plotTop       = 48, 30
	plotWidth, plotHeight   = 170, 175
	legendHeight            = 56
)

// colours has that of Tidings, and then those of the rivals.
var colours = []string{"#0b62d6", "#d55e00", "#009e73", "#777777"}

// An axis maps the powers of ten from low to high onto 0 to 1.
type axis struct{ low, high float64 }

func axisFor(figures []float64) axis {
	low := math.Floor(math.Log10(slices.Min(figures)))
	return axis{low, max(math.Ceil(math.Log10(slices.Max(figures))), low+1)}
}

func (a axis) share(figure float64) float64 { return (math.Log10(figure) - a.low) / (a.high - a.low) }

type chart struct {
	bytes.Buffer
	sizes, rates axis
}

func (c comparison) rates() []float64 { return append([]float64{c.tidings.best}, c.rivalRates...) }

// drawChart returns an SVG of rate against subscriptions.
func drawChart(results []comparison) []byte {
	var sizes, rates []float64
	var panels [][]comparison
	for i, r := range results {
		sizes = append(sizes, float64(r.subscriptions))
		rates = append(rates, slices.DeleteFunc(r.rates(), func(rate float64) bool { return rate == 0 })...)
		if i == 0 || r.workload != results[i-1].workload {
			panels = append(panels, nil)
		}
		panels[len(panels)-1] = append(panels[len(panels)-1], r)
	}
	c := &chart{sizes: axisFor(sizes), rates: axisFor(rates)}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n",
		panelsAcross*panelWidth, legendHeight+(len(panels)+panelsAcross-1)/panelsAcross*panelHeight)
	c.legend()
	for i, panel := range panels {
		fmt.Fprintf(c, `<g transform="translate(%d %d)">`+"\n", i%panelsAcross*panelWidth+plotLeft, legendHeight+i/panelsAcross*panelHeight+plotTop)
		c.grid(panel[0].workload)
		for engine := range colours {
			c.series(panel, engine)
		}
		c.WriteString("</g>\n")
	}
	c.WriteString("</svg>\n")
	return c.Bytes()
}

func (c *chart) legend() {
	const title = "Events a second, against the number of subscriptions"
	fmt.Fprintf(c, `<title>%s</title><rect width="100%%" height="100%%" fill="white"/><text x="%d" y="24" font-size="16">%[1]s</text>`+"\n", title, plotLeft)
	names := []string{"Tidings"}
	for _, rival := range rivals {
		names = append(names, rival.name)
	}
	for i, name := range names {
		fmt.Fprintf(c, `<text x="%d" y="46" fill="%s">● %s</text>`+"\n", plotLeft+110*i, colours[i], name)
	}
}

func (c *chart) x(size float64) float64 { return plotWidth * c.sizes.share(size) }
func (c *chart) y(rate float64) float64 { return plotHeight * (1 - c.rates.share(rate)) }

func (c *chart) grid(name string) {
	fmt.Fprintf(c, `<text y="-10" font-weight="bold">%s</text>`+"\n", name)
	for power := c.rates.low; power <= c.rates.high; power++ {
		rate := math.Pow(10, power)
		fmt.Fprintf(c, `<path d="M0 %.1fh%d" stroke="#ddd"/><text x="-8" y="%.1[1]f" dy="4" text-anchor="end">%[3]s</text>`+"\n", c.y(rate), plotWidth, short(rate))
	}
	for power := c.sizes.low; power <= c.sizes.high; power++ {
		size := math.Pow(10, power)
		fmt.Fprintf(c, `<text x="%.1f" y="%d" text-anchor="middle">%s</text>`+"\n", c.x(size), plotHeight+18, short(size))
	}
}

func (c *chart) series(panel []comparison, engine int) {
	points := ""
	for _, r := range panel {
		if rate := r.rates()[engine]; rate > 0 {
			x, y := c.x(float64(r.subscriptions)), c.y(rate)
			points += fmt.Sprintf("%.1f,%.1f ", x, y)
			fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, x, y, colours[engine])
		}
	}
	fmt.Fprintf(c, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`+"\n", points, colours[engine])
}
