// Command post is the least that a Go program can do to call webhooks. It posts
// a body to URL/0, URL/1 and so on, with rising numbers in place of its mark.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

func main() {
	const clients = 64
	url, body, mark := flag.String("url", "", ""), flag.String("body", "", ""), flag.String("mark", "", "")
	endpoints, each := flag.Int("endpoints", 1, ""), flag.Int("each", 1, "")
	flag.Parse()
	before, after, _ := strings.Cut(*body, *mark)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients, DisableCompression: true}}
	var posters sync.WaitGroup
	for first := range clients {
		posters.Go(func() {
			for number := range *each {
				text := fmt.Appendf(nil, "%s#%0*d%s", before, len(*mark)-1, number, after)
				for endpoint := first; endpoint < *endpoints; endpoint += clients {
					reply, err := client.Post(*url+"/"+strconv.Itoa(endpoint), "application/json", bytes.NewReader(text))
					if err != nil {
						log.Fatal(err)
					}
					_ = reply.Body.Close() // it is empty
				}
			}
		})
	}
	posters.Wait()
}
