// Usage: tailnet ADDRESS RESOLVER
//
// Tailscale's own control server for tests, on ADDRESS:9911. It admits every node, approves every
// route, and turns MagicDNS on, with RESOLVER for all other names.
package main

import (
	"log"
	"net/http"
	"os"
	"testing"
	"time"

	"tailscale.com/tailcfg"
	"tailscale.com/tstest/integration"
	"tailscale.com/tstest/integration/testcontrol"
	"tailscale.com/types/dnstype"
	"tailscale.com/types/key"
	"tailscale.com/types/logger"
)

// The relay is made for a test, of which it uses only these calls while all goes well.
type notATest struct{ testing.TB }

func (notATest) Helper()             {}
func (notATest) Cleanup(func())      {}
func (notATest) Logf(string, ...any) {}

func approveRoutes(control *testcontrol.Server) {
	approved := map[key.NodePublic]int{}
	for range time.Tick(time.Second) {
		for _, node := range control.AllNodes() {
			if !node.Hostinfo.Valid() {
				continue
			}
			if routes := node.Hostinfo.RoutableIPs().AsSlice(); len(routes) != approved[node.Key] {
				approved[node.Key] = len(routes)
				control.SetSubnetRoutes(node.Key, routes)
			}
		}
	}
}

func main() {
	address, resolver := os.Args[1], os.Args[2]
	control := &testcontrol.Server{
		DERPMap:         integration.RunDERPAndSTUN(notATest{}, logger.Discard, address),
		ExplicitBaseURL: "http://" + address + ":9911",
		MagicDNSDomain:  "tail.test",
		DNSConfig: &tailcfg.DNSConfig{
			Proxied:   true,
			Resolvers: []*dnstype.Resolver{{Addr: resolver}},
		},
	}
	go approveRoutes(control)
	log.Fatal(http.ListenAndServe(address+":9911", control))
}
