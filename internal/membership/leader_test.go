package membership

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/store"
)

func TestALeaderNeedsASecondInItsTerm(t *testing.T) {
	leader := Answer{Node: "a", Call: 20, Replica: store.Replica{Group: "g", Term: 3, Leads: true, Last: 7}}
	for name, test := range map[string]struct {
		other Answer
		call  int
	}{
		"a follower":                {Answer{Call: 30, Replica: store.Replica{Group: "g", Term: 3}}, 20},
		"one that was asked before": {Answer{Call: 10, Replica: store.Replica{Group: "g", Term: 3}}, 10},
		"one in a later term":       {Answer{Call: 30, Replica: store.Replica{Group: "g", Term: 4}}, 0},
		"a later leader":            {Answer{Call: 30, Replica: store.Replica{Group: "g", Term: 4, Leads: true}}, 0},
		"one with an empty folder":  {Answer{Call: 30}, 0},
		"one with another journal":  {Answer{Call: 30, Replica: store.Replica{Group: "h", Term: 3}}, 0},
	} {
		test.other.Node = "b"
		got, found := confirmedLeader(map[string]Answer{"a": leader, "b": test.other})
		if found != (test.call > 0) || int(got.Call) != test.call {
			t.Errorf("with %s: %+v, %v", name, got, found)
		}
	}
}

func TestOnlyAMajorityOfTheCurrentReplicasConfirms(t *testing.T) {
	for _, test := range []struct {
		voters, answering string
		confirmed         bool
	}{
		{"abc", "ab", true}, {"abc", "ade", false}, {"abc", "a", false},
		{"abcd", "ad", false}, {"abcd", "abe", false}, {"abcd", "abd", true},
		{"abd", "ac", false}, {"abd", "ad", true}, {"a", "a", false},
	} {
		answers := map[string]Answer{}
		for _, node := range strings.Split(test.answering, "") {
			answers[node] = Answer{Node: node, id: node, Call: 1, Replica: store.Replica{Group: "g", Term: 3}}
		}
		leader := answers["a"]
		leader.Leads, leader.Voters = true, strings.Split(test.voters, "")
		answers["a"] = leader
		if _, found := confirmedLeader(answers); found != test.confirmed {
			t.Errorf("with the voters %s, and answers from %s: %v", test.voters, test.answering, found)
		}
	}
}
