package config

import "testing"

func TestPoolAddsUpEachLaneThatUsesTheSourceOnce(t *testing.T) {
	f := File{Jobs: map[string]Job{
		"a": {Type: TypeReport, Source: "main"},
		"b": {Type: TypeSQL, Source: "main"},
		"c": {Type: TypeReport, Source: "main", Lane: "core"},
		"d": {Type: TypeReport, Source: "other", Lane: "bulk"},
		"e": {Type: TypeHTTP, Lane: "web"},
	}}
	capacities := map[string]int{"default": 10, "core": 4, "bulk": 20, "web": 100}
	if got := f.poolSize("main", false, capacities); got != 14 {
		t.Errorf("got %d, want 14", got)
	}
	if got := f.poolSize("main", true, capacities); got != 34 {
		t.Errorf("as a tenant's own source: got %d, want 34", got)
	}
}
