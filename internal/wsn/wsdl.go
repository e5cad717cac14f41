package wsn

import (
	"bytes"
	_ "embed" // for the template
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
	Name       string
	Operations []operation
}

// describe returns the WSDL. It holds its own schemas, so that a client
// generator needs no other host.
func describe(base string) []byte {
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
		"Address": atBroker.address(base, ""), "Prefixes": prefixes, "Operations": operations, "FaultsIn": faultsIn,
		"PortTypes": []portType{
			{"NotificationBroker", operationsAt(atBroker)}, {"SubscriptionManager", operationsAt(atSubscription)},
			{"PullPoint", operationsAt(atPullPoint)}, {"PublisherRegistrationManager", operationsAt(atRegistration)},
		},
		"Bindings": []string{"soap12", "soap11"},
	})
	if err != nil {
		panic(err)
	}
	return document.Bytes()
}

// operationsAt leaves out the changes that a target would always refuse.
func operationsAt(t target) []operation {
	return slices.DeleteFunc(slices.Clone(operations), func(op operation) bool {
		return !slices.Contains(op.targets, t) || op.faults == writeFaults && t != atSubscription
	})
}
