package wsn

import (
	"bytes"
	_ "embed" // for the template
	"net/url"
	"slices"
	"strings"
	"text/template"
)

//go:embed wsdl.tmpl
var wsdlSource string

var wsdlTemplate = template.Must(template.New("wsdl").Funcs(template.FuncMap{
	"flat":  func(name string) string { return strings.Replace(name, ":", "_", 1) },
	"local": localPart,
	"words": strings.Fields,
}).Parse(wsdlSource))

type portType struct {
	Name   string
	target target
}

var portTypes = []portType{
	{"NotificationBroker", atBroker}, {"SubscriptionManager", atSubscription},
	{"PullPoint", atPullPoint}, {"PublisherRegistrationManager", atRegistration},
}

var bindings = []string{"soap12", "soap11"}

type port struct{ Type, Binding, Address string }

// ports lists every port. Those of the endpoint that was asked have its address, and
// stand first and last: generators take the first port as the default one, but npm's
// soap sends an operation that several ports have to the last.
func ports(base string, asked target, name string) []port {
	var own, others []port
	for _, t := range portTypes {
		for _, binding := range bindings {
			if t.target == asked {
				own = append(own, port{t.Name, binding, asked.address(base, url.PathEscape(name))})
			} else {
				others = append(others, port{t.Name, binding, t.target.address(base, "")})
			}
		}
	}
	return slices.Insert(own, 1, others...)
}

// describe returns the WSDL as an endpoint gives it. It holds its own schemas, so that a client
// generator needs no other host.
func describe(base string, asked target, name string) []byte {
	faultsIn := map[string][]string{}
	for _, op := range operations {
		for _, name := range op.Faults() {
			if prefix, local, _ := strings.Cut(name, ":"); !slices.Contains(faultsIn[prefix], local) {
				faultsIn[prefix] = append(faultsIn[prefix], local)
			}
		}
	}
	var document bytes.Buffer
	err := wsdlTemplate.Execute(&document, map[string]any{
		"Prefixes": prefixes, "Operations": operations, "FaultsIn": faultsIn,
		"PortTypes": portTypes, "Bindings": bindings, "Ports": ports(base, asked, name),
	})
	if err != nil {
		panic(err)
	}
	return document.Bytes()
}

// Operations leaves out the changes that its target would always refuse.
func (t portType) Operations() []operation {
	return slices.DeleteFunc(slices.Clone(operations), func(op operation) bool {
		return !slices.Contains(op.targets, t.target) || op.faults == writeFaults && t.target != atSubscription
	})
}
